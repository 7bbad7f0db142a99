"""From a BIF file to a checked model, beside pgmpy and pyAgrum, which reads single precision."""

import gzip
import tempfile
from pathlib import Path

import numpy as np
import pyagrum
from pgmpy.readwrite import BIFReader

import divergences as dv
from benchmarks.common import REPOSITORY, header, row, timed


def compare(name, folder):
    path = Path(folder) / f"{name}.bif"  # neither peer reads gzip
    path.write_bytes(gzip.decompress((REPOSITORY / f"{name}.bif.gz").read_bytes()))
    ours, net = timed(lambda: dv.load(path))
    pgmpy, peer = timed(lambda: BIFReader(str(path)).get_model())
    agrum, _ = timed(lambda: pyagrum.loadBN(str(path)))
    np.testing.assert_array_equal(net.factors.values, dv.from_pgmpy(peer).factors.values)
    row(name, ours, pgmpy, f"{pgmpy / ours:.0f}×", agrum, f"{agrum / ours:.1f}×")


if __name__ == "__main__":
    header("Network", "Ours, s", "pgmpy, s", "Ratio", "pyAgrum, s", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("munin", "diabetes"):
            compare(name, folder)
