"""Train CTGAN or TVAE at its defaults, and save its rows and seconds for ``benchmarks.generators``.

ctgan pins an older pandas, so run this in an environment of its own.
"""

import argparse
import time
from pathlib import Path

import ctgan
import numpy as np
import torch

from benchmarks.tables import table

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["CTGAN", "TVAE"])
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sachs", type=Path)
    options = parser.parse_args()
    options.out.mkdir(exist_ok=True)
    for seed in range(3):
        for name in options.tables:
            stem = options.out / f"{options.peer}-{name}-{seed}"
            if stem.with_suffix(".seconds").exists():
                continue
            train, test, _ = table(name, seed, options.sachs)
            discrete = list(train.select_dtypes(exclude="number"))
            train = train.astype(dict.fromkeys(train.select_dtypes("category"), object))
            torch.manual_seed(seed)
            np.random.seed(seed)
            model, started = getattr(ctgan, options.peer)(), time.perf_counter()
            model.fit(train, discrete)
            seconds = time.perf_counter() - started
            model.sample(len(test)).to_parquet(stem.with_suffix(".parquet"))
            stem.with_suffix(".seconds").write_text(f"{seconds:.2f}")
