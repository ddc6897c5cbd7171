"""The shapes to time, and the least work that each takes."""

import json
import random
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor


@dataclass(frozen=True)
class Inputs:
    """In layout bshd."""

    q: Tensor
    k: Tensor
    v: Tensor
    sink_logits: Tensor | None = None
    anchors: tuple[Tensor, Tensor] | None = None


@dataclass(frozen=True)
class Case:
    """Self-attention whose queries are the last positions."""

    #: Where a file of cases lists this kind.
    section: ClassVar[str] = "prefill"
    is_bound_by_memory: ClassVar[bool] = False

    name: str
    batch: int
    q_heads: int
    kv_heads: int
    dim: int
    q_len: int
    kv_len: int
    #: Counts the query's own key; 0 is no window.
    window: int = 0
    #: Later keys that a query sees; `None` is all, and 0 is causal.
    right: int | None = 0
    sinks: int = 0
    sink_logits: bool = False
    anchors: int = 0
    dtype: str = "bfloat16"
    #: In a file, the shape is one that `--train` times. In a run, that is being done.
    train: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            least = 1 if field.name in _SIZES else 0
            if not isinstance(value, field.type):  # type: ignore[arg-type]
                raise ValueError(f"'{field.name}' is {value!r}; expected another type")
            if isinstance(value, int) and value < least:
                raise ValueError(f"'{field.name}' is {value}; expected at least {least}")
        if self.dtype not in ("bfloat16", "float16"):
            raise ValueError(f"'dtype' is {self.dtype!r}; expected 'bfloat16' or 'float16'")

    @property
    def causal(self) -> bool:
        return self.right == 0

    def sees(self, query: Tensor, key: Tensor) -> Tensor:
        position = query + (self.kv_len - self.q_len)
        visible = key >= 0
        if self.window:
            visible = key > position - self.window
        if self.right is not None:
            visible = visible & (key <= position + self.right)
        if self.sinks:
            sink = key < self.sinks
            visible = visible | (sink & (key <= position) if self.causal else sink)
        return visible

    def _count_keys(self, first: Tensor, last: Tensor) -> Tensor:
        """How many keys the queries at the positions `first` to `last` see together."""
        end = last + 1 + (self.q_len + self.kv_len if self.right is None else self.right)
        end = end.clamp(0, self.kv_len)
        begin = (first + 1 - (self.window or self.kv_len)).clamp(min=self.sinks)
        sinks = end.clamp(max=self.sinks) if self.causal else min(self.sinks, self.kv_len)
        return (end - begin).clamp(min=0) + sinks + self.anchors

    @property
    def flops(self) -> int:
        """Of visible scores only."""
        positions = torch.arange(self.kv_len - self.q_len, self.kv_len)
        pairs = int(self._count_keys(positions, positions).sum())
        return 4 * self.dim * self.q_heads * self.batch * pairs

    @property
    def bytes(self) -> int:
        """Of the queries, the result, and the keys and values that some query sees."""
        first, last = torch.tensor([self.kv_len - self.q_len, self.kv_len - 1])
        keys = int(self._count_keys(first, last))
        return 4 * self.dim * self.batch * (self.q_len * self.q_heads + keys * self.kv_heads)

    def make_inputs(self, device: str) -> Inputs:
        def normal(length: int, heads: int) -> Tensor:
            shape = self.batch, length, heads, self.dim
            return torch.randn(shape, dtype=getattr(torch, self.dtype), device=device)

        def pair(length: int) -> tuple[Tensor, Tensor]:
            return normal(length, self.kv_heads), normal(length, self.kv_heads)

        return Inputs(
            normal(self.q_len, self.q_heads),
            *pair(self.kv_len),
            torch.randn(self.q_heads, device=device) if self.sink_logits else None,
            pair(self.anchors) if self.anchors else None,
        )


_SIZES = ("batch", "q_heads", "kv_heads", "dim", "q_len", "kv_len")


Kind = TypeVar("Kind", bound=Case)


def load_cases(path: Path, kind: type[Kind]) -> list[Kind]:
    """Reads a list of cases, or an object that has one under the section of `kind`."""
    try:
        content: Any = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    entries = content.get(kind.section) if isinstance(content, dict) else content
    if not isinstance(entries, list):
        raise ValueError(f"{path} has no list of cases, at the top or under '{kind.section}'")
    cases = []
    for index, entry in enumerate(entries):
        try:
            cases.append(kind(**entry))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path}, case {index}: {error}") from None
    return cases


def draw_heads(generator: random.Random) -> tuple[int, int, int]:
    """The KV heads, the query heads of each, and the head size."""
    group = generator.choice((1, 2, 3, 4, 5, 6, 7, 8, 12, 16))
    kv_heads = generator.choice([n for n in (1, 2, 4, 8, 16, 32) if 8 <= n * group <= 64])
    return kv_heads, group, generator.choice((64, 64, 96, 128, 128, 128, 256))


def draw_cases(count: int, seed: int) -> list[Case]:
    """Causal shapes that nothing was tuned to: windows 32 to 8192, groups 1 to 16."""
    generator = random.Random(seed)
    cases = []
    for index in range(count):
        window = round(2 ** generator.uniform(5, 13))
        kv_heads, group, dim = draw_heads(generator)
        length = generator.randint(max(window, 1000), max(3 * window, 12000))
        batch = generator.randint(1, max(24000 // length, 1))
        sinks = generator.choice((0, 0, 4, 16))
        name = f"{index}-b{batch}-n{length}-h{kv_heads}x{group}-d{dim}-w{window}-s{sinks}"
        sizes = batch, kv_heads * group, kv_heads, dim, length, length
        cases.append(Case(name, *sizes, window=window, sinks=sinks))
    return cases
