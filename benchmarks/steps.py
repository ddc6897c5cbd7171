"""The steps of decoding to time."""

import random
from dataclasses import dataclass, fields, replace
from typing import ClassVar

import torch
from torch import Tensor

from benchmarks.cases import Case, Inputs, draw_heads

_STORED = {"f8E5M2": torch.float8_e5m2, "f8E4M3FN": torch.float8_e4m3fn}


@dataclass(frozen=True)
class Step(Case):
    """Rows that are the last keys of their sequences, in caches of `kv_len` keys."""

    section: ClassVar[str] = "decode"
    is_bound_by_memory: ClassVar[bool] = True

    #: Of the caches; `None` is that of the queries.
    kv_type: str | None = None
    #: The rows are a binary tree, in breadth-first order, and not a chain.
    tree: bool = False
    #: The sequences have lengths from this up to `kv_len`; 0 is all of `kv_len`.
    shortest: int = 0
    #: Of shuffled pages; 0 is a dense cache.
    page_size: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kv_type and self.kv_type not in _STORED:
            raise ValueError(f"'kv_type' is {self.kv_type!r}; expected {' or '.join(_STORED)}")
        if not self.causal or self.anchors or self.train:
            raise ValueError("a step has 'right', 'anchors' or 'train'; expected none of them")
        if not self.q_len <= (self.shortest or self.kv_len) <= self.kv_len:
            raise ValueError("'q_len', 'shortest' and 'kv_len' fall; expected them in that order")
        if self.page_size and self.kv_len % self.page_size:
            raise ValueError(f"'page_size' is {self.page_size}; expected a divisor of 'kv_len'")

    @property
    def stored(self) -> torch.dtype:
        return _STORED[self.kv_type] if self.kv_type else getattr(torch, self.dtype)

    @property
    def lengths(self) -> list[int]:
        generator = random.Random(0)
        least = self.shortest or self.kv_len
        return [generator.randint(least, self.kv_len) for _ in range(self.batch)]

    def get_path(self, row: int) -> list[int]:
        """The rows that `row` follows, and itself."""
        if not self.tree:
            return [*range(row + 1)]
        return [*self.get_path((row - 1) // 2), row] if row else [row]

    def _get_sequence(self, length: int) -> Case:
        """One sequence, as if its rows were a chain."""
        shared = {field.name: getattr(self, field.name) for field in fields(Case)}
        return replace(Case(**shared), batch=1, kv_len=length)

    def sees(self, query: Tensor, key: Tensor) -> Tensor:
        """In the last sequence."""
        unused = self.kv_len - self.lengths[-1] if self.shortest else 0
        if not self.tree:
            return super().sees(query - unused, key)

        def get_depth(row: Tensor) -> Tensor:
            return sum((row + 1 >= 2**level for level in levels[1:]), torch.zeros_like(row))

        levels, committed = range(self.q_len.bit_length()), self.kv_len - unused - self.q_len
        row = key - committed
        is_on_path = row < 0
        for level in levels:
            is_on_path = is_on_path | ((query + 1) >> level == row + 1)
        logical = torch.where(row < 0, key, committed + get_depth(row))
        return is_on_path & super().sees(get_depth(query) - unused, logical)

    @property
    def flops(self) -> int:
        return sum(self._get_sequence(length).flops for length in self.lengths)

    @property
    def bytes(self) -> int:
        wide = sum(self._get_sequence(length).bytes for length in self.lengths)
        rows = 4 * self.dim * self.batch * self.q_len * self.q_heads
        return (wide + rows) // 2 if self.kv_type else wide

    def make_inputs(self, device: str) -> Inputs:
        inputs = super().make_inputs(device)
        return replace(inputs, k=inputs.k.to(self.stored), v=inputs.v.to(self.stored))


def draw_steps(count: int, seed: int) -> list[Step]:
    """Steps that nothing was tuned to: 2 to 128 sequences, whose lengths differ eightfold."""
    generator = random.Random(seed)
    steps = []
    for index in range(count):
        kv_heads, group, dim = draw_heads(generator)
        batch = round(2 ** generator.uniform(1, 7))
        rows = generator.choice((1, 1, 1, 2, 4))
        window = generator.choice((0, round(2 ** generator.uniform(7, 13))))
        # Each cache stays under 2 GB, and within a few times what is read of it.
        longest = min(2**30 // (batch * kv_heads * dim), 8 * window or 2**16)
        length = 256 * round((longest / 256) ** generator.uniform(0.25, 1))
        sinks = generator.choice((0, 4)) if window else 0
        name = f"{index}-b{batch}-r{rows}-n{length}-h{kv_heads}x{group}-d{dim}-w{window}-s{sinks}"
        sizes = batch, kv_heads * group, kv_heads, dim, rows, length
        steps.append(Step(name, *sizes, window=window, sinks=sinks, shortest=length // 8))
    return steps
