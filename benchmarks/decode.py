"""Times swa.decode on a GPU, from a dense cache and from shuffled pages, after checking it."""

import argparse
import json
import math
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import swa
from benchmarks import timing

_STORED = {None: torch.bfloat16, "f8E5M2": torch.float8_e5m2, "f8E4M3FN": torch.float8_e4m3fn}


@dataclass(frozen=True)
class Step:
    """One step of decoding, whose rows are the last keys of the cache."""

    name: str
    batch: int
    q_heads: int
    kv_heads: int
    dim: int
    q_len: int
    kv_len: int
    #: 0 is no window.
    window: int = 0
    sinks: int = 0
    sink_logits: bool = False
    kv_type: str | None = None
    #: The rows are a binary tree, and not a chain.
    tree: bool = False

    @property
    def bytes(self) -> int:
        """Of the keys and values that some row sees."""
        keys = min(self.kv_len, (self.window or self.kv_len) + self.sinks + self.q_len - 1)
        return 2 * self.batch * keys * self.kv_heads * self.dim * _STORED[self.kv_type].itemsize

    def get_path(self, row: int) -> list[int]:
        """The keys of `row` after the committed ones."""
        parent = (row - 1) // 2 if self.tree else row - 1
        return [*(self.get_path(parent) if row else []), self.kv_len - self.q_len + row]

    def make_arguments(self) -> dict[str, Any]:
        def normal(*shape: int) -> Tensor:
            return torch.randn(self.batch, *shape, self.dim, dtype=torch.bfloat16, device="cuda")

        def table(rows: list[Any]) -> Tensor:
            return torch.tensor([rows] * self.batch, dtype=torch.int32, device="cuda")

        committed, paths = self.kv_len - self.q_len, [*map(self.get_path, range(self.q_len))]
        ancestors = [path + [0] * (len(paths[-1]) - len(path)) for path in paths]
        return {
            "q": normal(self.q_len, self.q_heads),
            "k_cache": normal(self.kv_len, self.kv_heads).to(_STORED[self.kv_type]),
            "v_cache": normal(self.kv_len, self.kv_heads).to(_STORED[self.kv_type]),
            "positions": table([committed + len(path) - 1 for path in paths]),
            "tree": (table([committed] * self.q_len), table(ancestors)) if self.tree else None,
            "window": self.window or None,
            "sink_tokens": self.sinks,
            "sink_logits": torch.randn(self.q_heads, device="cuda") if self.sink_logits else None,
        }

    def expect(self, arguments: dict[str, Any]) -> Tensor:
        """The last row of the last sequence, in f32."""
        keys = [*range(self.kv_len - self.q_len), *self.get_path(self.q_len - 1)]
        seen = sorted({*keys[: self.sinks], *keys[-self.window :]})
        k, v = (arguments[name][-1].float()[seen] for name in ("k_cache", "v_cache"))
        q = arguments["q"][-1, -1].float().unflatten(0, (self.kv_heads, -1))
        weights = (torch.einsum("hgd,jhd->hgj", q, k) * self.dim**-0.5).exp()
        total = weights.sum(-1).flatten()
        if self.sink_logits:
            total += arguments["sink_logits"].exp()
        sums: Tensor = torch.einsum("hgj,jhd->hgd", weights, v)
        return sums.flatten(0, 1).div(total[:, None])


def shuffle_into_pages(arguments: dict[str, Any], size: int) -> None:
    batch, length = arguments["k_cache"].shape[:2]
    order = torch.randperm(batch * length // size, device="cuda")
    for name in ("k_cache", "v_cache"):
        cache = arguments[name]
        pages = cache.view(torch.uint8).unflatten(1, (-1, size)).flatten(0, 1)
        arguments[name] = pages[order].view(cache.dtype)
    arguments["page_table"] = order.argsort().view(batch, -1).int()


def measure(step: Step, page_size: int) -> float:
    """Microseconds for a call, over inputs that together exceed the L2 cache."""
    count = math.ceil(2 * torch.cuda.get_device_properties().L2_cache_size / step.bytes)
    sets = [step.make_arguments() for _ in range(max(count, 2))]
    expected = step.expect(sets[0])
    for arguments in sets if page_size else ():
        shuffle_into_pages(arguments, page_size)
    error = (swa.decode(**sets[0])[-1, -1] - expected).norm() / expected.norm()
    if not error < torch.finfo(torch.bfloat16).eps:
        raise ValueError(f"{step.name} has a relative error of {error:.2g}")
    return timing.time_calls(lambda arguments: swa.decode(**arguments), sets, "cuda")


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m benchmarks.decode", description=__doc__)
    default = Path(__file__).parent / "workloads.json"
    parser.add_argument("--cases", type=Path, default=default, help="JSON with a list 'decode'")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases, by name")
    parser.add_argument("--page-sizes", type=int, nargs="+", default=[0, 16], help="0 is dense")
    options = parser.parse_args()
    try:
        steps = [Step(**entry) for entry in json.loads(options.cases.read_bytes())["decode"]]
        steps = [step for step in steps if re.search(options.only, step.name)]
    except (OSError, ValueError, TypeError, KeyError, re.error) as error:
        parser.error(f"cannot read the cases: {error!r}")
    for size in options.page_sizes:
        if size < 0 or any(step.kv_len % max(size, 1) for step in steps):
            parser.error(f"--page-sizes has {size}; expected 0 or a divisor of every 'kv_len'")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")

    print("| Case | Page size | µs | TB/s |\n|---|---|---|---|")
    for step in steps:
        for size in options.page_sizes:
            time = measure(step, size)
            rate = step.bytes / time / 1e6
            print(f"| `{step.name}` | {size or 'dense'} | {time:.1f} | {rate:.2f} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
