"""Looks for cliffs: changes one size in small steps, and lists what throughput does."""

import argparse
import itertools
import sys
from dataclasses import replace

import torch

from benchmarks import driver
from benchmarks.cases import Case
from benchmarks.peers import PEERS

_USUAL = Case("", batch=1, q_heads=32, kv_heads=8, dim=128, q_len=8192, kv_len=8192, window=1024)
_WIDEST_TRAINED = 256
#: Each is about 1.4 times the one before.
_STEPS = sorted(size << shift for size in (2, 3) for shift in range(14))

#: The fields that each sweep changes, step by step.
SWEEPS: dict[str, list[dict[str, int]]] = {
    "length": [{"q_len": n, "kv_len": n} for n in _STEPS if 128 <= n <= 16384],
    "window": [{"window": n} for n in _STEPS if 16 <= n <= 8192],
    "query heads": [{"q_heads": 8 * n} for n in range(1, 17)],
    "head size": [{"dim": n} for n in (*range(16, 272, 8), 352, 360, 384, 392, 448, 512)],
    "batch": [{"batch": n, "q_len": 512, "kv_len": 512} for n in range(1, 13)],
}


def find_drops(rates: list[tuple[int, float]]) -> list[tuple[float, int, int]]:
    """The share of the rate that each step up in size loses, the largest first."""
    drops = [(1 - new / old, a, b) for (a, old), (b, new) in itertools.pairwise(rates)]
    return sorted(drops, reverse=True)


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m benchmarks.sweep", description=__doc__)
    parser.add_argument("--train", action="store_true", help="time the backward pass too")
    train = parser.parse_args().train
    if not torch.cuda.is_available():
        sys.exit("error: PyTorch finds no GPU")
    print("| Sweep | TFLOP/s | Largest drops |\n|---|---|---|")
    for name, steps in SWEEPS.items():
        rates = []
        for fields in steps:
            case = replace(_USUAL, train=train, **fields)  # type: ignore[arg-type]
            if train and case.dim > _WIDEST_TRAINED:
                continue
            row = driver.run_case(case, {"swa": PEERS["cuda"]["swa"]}, "cuda")
            if (time := row.get_time("swa")) is None:
                sys.exit(f"error: swa failed on {case}")
            rates.append((next(iter(fields.values())), row.flops / time * 1e-6))
        drops = (f"{lost:.0%} from {a} to {b}" for lost, a, b in find_drops(rates)[:3] if lost > 0)
        each = ", ".join(f"{size}: {rate:.0f}" for size, rate in rates)
        print(f"| {name} | {each} | {', '.join(drops) or 'none'} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
