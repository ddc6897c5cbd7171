"""Times swa.decode and every peer that imports, after checking each result."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

import swa
from benchmarks import driver, peers
from benchmarks.cases import Inputs
from benchmarks.peers import Contender, Peer
from benchmarks.steps import Step, draw_steps


@dataclass(frozen=True)
class Cached:
    """Inputs whose keys and values are in the caches of a step."""

    inputs: Inputs
    lengths: Tensor
    page_table: Tensor | None


def _shuffle_pages(step: Step, device: str) -> Tensor:
    pages = step.batch * step.kv_len // step.page_size
    order: Tensor = torch.randperm(pages, generator=torch.Generator().manual_seed(0))
    return order.view(step.batch, -1).to(device, torch.int32)


def _fill_caches(step: Step, inputs: Inputs) -> Cached:
    lengths = torch.tensor(step.lengths, dtype=torch.int32, device=inputs.q.device)
    if not step.page_size:
        return Cached(inputs, lengths, None)
    table = _shuffle_pages(step, inputs.q.device.type)

    def move(cache: Tensor) -> Tensor:
        pages: Tensor = cache.view(torch.uint8).unflatten(1, (-1, step.page_size)).flatten(0, 1)
        return pages[table.flatten().argsort()].view(cache.dtype)

    return Cached(replace(inputs, k=move(inputs.k), v=move(inputs.v)), lengths, table)


def ours(step: Step, device: str) -> Contender:
    paths = [step.get_path(row) for row in range(step.q_len)]
    depths = torch.tensor([len(path) - 1 for path in paths], dtype=torch.int32, device=device)
    padded = depths.new_tensor([path + [0] * (len(paths[-1]) - len(path)) for path in paths])

    def call(prepared: tuple[Cached, Tensor, tuple[Tensor, Tensor] | None]) -> Tensor:
        cached, positions, tree = prepared
        x = cached.inputs
        return swa.decode(
            *(x.q, x.k, x.v, positions),
            window=step.window or None,
            sink_tokens=step.sinks,
            sink_logits=x.sink_logits,
            page_table=cached.page_table,
            tree=tree,
        )

    def prepare(inputs: Inputs) -> tuple[Cached, Tensor, tuple[Tensor, Tensor] | None]:
        cached = _fill_caches(step, inputs)
        committed = (cached.lengths[:, None] - step.q_len).repeat(1, step.q_len)
        tree = (committed, committed[..., None] + padded) if step.tree else None
        return cached, committed + depths, tree

    return Contender(step, call, prepare)


def _chain_in_a_band(step: Step) -> Step:
    return replace(peers.band_only(step), tree=False)


def flash_attention_3(step: Step, device: str) -> Contender:
    from flash_attn_interface import flash_attn_with_kvcache

    if step.kv_type:
        raise NotImplementedError("no fp8 cache under 16-bit queries")

    def call(cached: Cached) -> Any:
        return flash_attn_with_kvcache(
            *(cached.inputs.q, cached.inputs.k, cached.inputs.v),
            cache_seqlens=cached.lengths,
            page_table=cached.page_table,
            causal=True,
            window_size=peers.get_window_size(step),
        )

    return Contender(_chain_in_a_band(step), call, lambda inputs: _fill_caches(step, inputs))


def flashinfer(step: Step, device: str) -> Contender:
    """A dense cache has one page for each sequence."""
    from flashinfer import BatchPrefillWithPagedKVCacheWrapper

    size = step.page_size or step.kv_len
    lengths = torch.tensor(step.lengths, dtype=torch.int32, device=device)
    sequences = torch.arange(step.batch + 1, dtype=torch.int32, device=device)
    table = _shuffle_pages(step, device) if step.page_size else sequences[:-1, None]
    is_used = torch.arange(table.shape[1], device=device) * size < lengths[:, None]
    wrapper = BatchPrefillWithPagedKVCacheWrapper(
        torch.empty(2**28, dtype=torch.uint8, device=device), backend="fa2"
    )
    wrapper.plan(
        sequences * step.q_len,
        torch.nn.functional.pad(is_used.sum(1).cumsum(0), (1, 0)).int(),
        table[is_used],
        (lengths - 1) % size + 1,
        *(step.q_heads, step.kv_heads, step.dim, size),
        causal=True,
        window_left=step.window - 1,
        q_data_type=getattr(torch, step.dtype),
        kv_data_type=step.stored,
    )
    return Contender(
        _chain_in_a_band(step),
        lambda x: wrapper.run(x.q.flatten(0, 1), (x.k, x.v)).view(x.q.shape),
        lambda inputs: _fill_caches(step, inputs).inputs,
    )


def _without_a_cache(peer: Peer, *, takes_trees: bool = False) -> Peer:
    """A peer of the forward pass serves where the caches are plain keys and values."""

    def wrapped(step: Step, device: str) -> Contender:
        if step.kv_type or step.page_size or step.shortest:
            raise NotImplementedError("no fp8, no pages and no uneven lengths")
        return peer(step if takes_trees else replace(step, tree=False), device)

    return wrapped


PEERS: dict[str, dict[str, Peer]] = {
    "cuda": {
        "swa": ours,
        "FA2": _without_a_cache(peers.flash_attention_2),
        "FA3": flash_attention_3,
        "cuDNN": _without_a_cache(peers.cudnn),
        "Flex": _without_a_cache(peers.flex_attention, takes_trees=True),
        "FlashInfer": flashinfer,
    },
    "cpu": {"swa": ours, "SDPA": _without_a_cache(peers.sdpa)},
}


def main() -> int:
    parser = driver.make_parser("benchmarks.decode", __doc__)
    parser.add_argument("--page-sizes", type=int, nargs="+", default=[0, 16], help="0 is dense")
    options = parser.parse_args()
    try:
        steps = [
            replace(step, name=f"{step.name}, pages of {size}", page_size=size) if size else step
            for step in driver.choose_cases(parser, options, Step, draw_steps)
            for size in options.page_sizes
        ]
    except ValueError as error:
        parser.error(str(error))
    return driver.run(parser, options, steps, PEERS)


if __name__ == "__main__":
    sys.exit(main())
