import subprocess
import sys

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_protocol():
    # Peer libraries reset OpenMP's thread count, and workers that spin on shared cores crawl.
    torch.set_num_threads(1)


@pytest.fixture
def command(tmp_path):
    """Run ``python -m ...`` in a scratch folder, and check its exit status."""

    def run(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, "-m", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
