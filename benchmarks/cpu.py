"""Times the CPU path beside PyTorch's attention, on one thread and by that thread's own clock."""

import functools
import itertools
import time
import timeit
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import swa

LENGTH, WINDOW, HEADS = 4096, 256, 8
#: KV heads and head size.
SHAPES = ((8, 64), (2, 128))


def time_passes(attend: Callable[..., Tensor], qkv: list[Tensor]) -> list[float]:
    """The least milliseconds of three forward passes, and of three backward passes."""
    outs: list[Tensor] = []
    steps = (
        lambda: outs.append(attend(*qkv)),
        lambda: torch.autograd.grad(outs.pop(), qkv, qkv[0].detach()),
    )
    return [
        1e3 * min(timeit.repeat(step, timer=time.thread_time, number=1, repeat=3)) for step in steps
    ]


def main() -> None:
    torch.set_num_threads(1)
    swa.set_num_threads(1)
    ours = functools.partial(swa.attention, layout="bhsd")
    theirs = functools.partial(torch.nn.functional.scaled_dot_product_attention, enable_gqa=True)
    band = torch.ones(LENGTH, LENGTH, dtype=torch.bool).tril().triu(1 - WINDOW)
    masks: list[tuple[dict[str, Any], dict[str, Any]]] = [
        ({}, {"is_causal": True}),
        ({"window": WINDOW}, {"attn_mask": band}),
    ]

    print("| Type | KV heads, head size | Causal | Backward | Window | Backward |")
    print("|---|---|---:|---:|---:|---:|")
    dtypes = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
    for name, (kv_heads, dim) in itertools.product(dtypes, SHAPES):
        qkv = [
            torch.randn(1, heads, LENGTH, dim, dtype=dtypes[name], requires_grad=True)
            for heads in (HEADS, kv_heads, kv_heads)
        ]
        cells = [
            f"{mine:.0f} ({other / mine:.1f})"
            for mask, their_mask in masks
            for mine, other in zip(
                time_passes(functools.partial(ours, **mask), qkv),
                time_passes(functools.partial(theirs, **their_mask), qkv),
                strict=True,
            )
        ]
        print(f"| {name} | {kv_heads}, {dim} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
