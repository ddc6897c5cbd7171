"""swa and its peers, each called as its users would.

A peer is a function from a case to a `Contender`. It raises `ImportError` if it is not
installed, and `NotImplementedError` if it cannot come near the case.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import torch
from torch import Tensor

import swa
from benchmarks import timing
from benchmarks.cases import Case, Inputs, Kind


@dataclass(frozen=True)
class Contender:
    #: What it computes. That may be less than the case asks.
    computes: Case
    #: The timed part. It takes what `prepare` gives, and returns layout bshd.
    call: Callable[[Any], Any]
    prepare: Callable[[Inputs], Any] = lambda inputs: inputs
    #: Prepared inputs to microseconds, for one that a CUDA graph cannot capture.
    time: Callable[[Sequence[Any]], float] | None = None
    #: Work that is left out of the time.
    untimed: str | None = None


def with_gradients(forward: Contender) -> Contender:
    """The forward pass, and then the gradient of each input that it reads."""
    if forward.time:
        raise NotImplementedError("not differentiated by PyTorch")

    def prepare(inputs: Inputs) -> tuple[Inputs, Tensor]:
        return forward.prepare(inputs), torch.randn_like(inputs.q)

    def call(prepared: tuple[Inputs, Tensor]) -> Any:
        x, upstream = prepared
        # Fresh leaves belong to the stream that is being captured.
        leaves = [
            None if array is None else array.detach().requires_grad_()
            for array in (x.q, x.k, x.v, x.sink_logits, *(x.anchors or ()))
        ]
        q, k, v, logits, *anchors = cast("list[Tensor]", leaves)
        out = forward.call(Inputs(q, k, v, logits, (anchors[0], anchors[1]) if anchors else None))
        wanted = [leaf for leaf in leaves if leaf is not None]
        return torch.autograd.grad(out, wanted, upstream, allow_unused=True)

    return replace(forward, call=call, prepare=prepare)


def _join_anchors(inputs: Inputs) -> Inputs:
    if inputs.anchors is None:
        return inputs
    k, v = (torch.cat(pair, 1) for pair in zip((inputs.k, inputs.v), inputs.anchors, strict=True))
    return replace(inputs, k=k, v=v, anchors=None)


def _with_anchors_joined(case: Case, call: Callable[[Inputs], Any]) -> Contender:
    return Contender(case, call, _join_anchors, untimed="joins anchors" if case.anchors else None)


def band_only(case: Kind) -> Kind:
    """What a kernel that knows only windows can do. Without one, anchors are just more keys."""
    anchors = case.anchors if (case.window, case.right) == (0, None) else 0
    sinks = case.sinks if case.window == 0 and case.causal else 0
    return replace(case, sinks=sinks, sink_logits=False, anchors=anchors)


def _banded(case: Case, call: Callable[[Inputs], Any]) -> Contender:
    less = band_only(case)
    return _with_anchors_joined(less, call) if less.anchors else Contender(less, call)


def get_window_size(case: Case) -> tuple[int, int]:
    """As FlashAttention counts: without the query's own key, and -1 for no bound."""
    return case.window - 1, -1 if case.right is None else case.right


def _heads_first(inputs: Inputs) -> tuple[Tensor, Tensor, Tensor]:
    return inputs.q.transpose(1, 2), inputs.k.transpose(1, 2), inputs.v.transpose(1, 2)


def _first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result


def ours(case: Case, device: str) -> Contender:
    lookahead = 2**31 - 1 if case.right is None else case.right or None
    return Contender(
        case,
        lambda x: swa.attention(
            x.q,
            x.k,
            x.v,
            causal=case.causal,
            window=case.window or None,
            lookahead=lookahead,
            sink_tokens=case.sinks,
            sink_logits=x.sink_logits,
            anchors=x.anchors,
        ),
    )


def flash_attention_2(case: Case, device: str) -> Contender:
    """The build inside PyTorch."""
    left, right = get_window_size(case)
    return _banded(
        case,
        lambda x: torch.ops.aten._flash_attention_forward(
            *(x.q, x.k, x.v, None, None, x.q.shape[1], x.k.shape[1], 0.0, case.causal, False),
            window_size_left=left,
            window_size_right=right,
        )[0],
    )


def flash_attention_3(case: Case, device: str) -> Contender:
    from flash_attn_interface import flash_attn_func

    options = {"causal": case.causal, "window_size": get_window_size(case)}
    return _banded(case, lambda x: _first(flash_attn_func(x.q, x.k, x.v, **options)))


def flash_attention_4(case: Case, device: str) -> Contender:
    from flash_attn.cute import flash_attn_func

    window = tuple(None if size < 0 else size for size in get_window_size(case))

    def call(x: Inputs) -> Any:
        return _first(flash_attn_func(x.q, x.k, x.v, causal=case.causal, window_size=window))

    return _banded(case, call)


def flashinfer(case: Case, device: str) -> Contender:
    from flashinfer import BatchPrefillWithRaggedKVCacheWrapper

    if case.right:
        raise NotImplementedError("no window to the right")
    wrapper = BatchPrefillWithRaggedKVCacheWrapper(
        torch.empty(2**28, dtype=torch.uint8, device=device)
    )
    starts = torch.arange(case.batch + 1, dtype=torch.int32, device=device)
    wrapper.plan(
        starts * case.q_len,
        starts * (case.kv_len + band_only(case).anchors),
        case.q_heads,
        case.kv_heads,
        case.dim,
        causal=case.causal,
        window_left=case.window - 1,
        q_data_type=getattr(torch, case.dtype),
    )
    return _banded(
        case, lambda x: wrapper.run(*(a.flatten(0, 1) for a in (x.q, x.k, x.v))).view(x.q.shape)
    )


def _cudnn_through_jax(case: Case) -> Contender:
    """PyTorch passes no window to cuDNN. JAX does, but runs on a stream of its own."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    def attend(arrays: Any) -> Any:
        return jax.nn.dot_product_attention(
            *arrays, is_causal=True, local_window_size=get_window_size(case), implementation="cudnn"
        )

    def time(sets: Sequence[Any]) -> float:
        # One program takes all sets, and several are queued, to hide the host's part.
        program, rounds = jax.jit(lambda sets: [attend(each) for each in sets]), 3
        jax.block_until_ready(program(sets))
        return timing.time_by_clock(
            lambda: jax.block_until_ready([program(sets) for _ in range(rounds)]),
            rounds * len(sets),
        )

    return Contender(
        band_only(case),
        lambda arrays: torch.utils.dlpack.from_dlpack(jax.jit(attend)(arrays)),
        lambda x: [jax.dlpack.from_dlpack(array) for array in (x.q, x.k, x.v)],
        time,
    )


def cudnn(case: Case, device: str) -> Contender:
    from torch.nn.attention import SDPBackend, sdpa_kernel

    # The last query sees all keys.
    is_causal = case.causal and bool(case.q_len > 1 or case.window)
    if case.right or (is_causal and case.q_len != case.kv_len):
        raise NotImplementedError("no window to the right, and no offset")
    if case.window:
        if not case.causal:
            raise NotImplementedError("no window without a causal mask")
        return _cudnn_through_jax(case)

    def call(x: Inputs) -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return torch.nn.functional.scaled_dot_product_attention(
                *_heads_first(x), is_causal=is_causal, enable_gqa=True
            ).transpose(1, 2)

    return _banded(case, call)


def _sees_joined(case: Case, query: Tensor, key: Tensor) -> Tensor:
    visible = case.sees(query, key)
    return visible | (key >= case.kv_len) if case.anchors else visible


def flex_attention(case: Case, device: str) -> Contender:
    from torch.nn.attention import flex_attention as flex

    mask = flex.create_block_mask(
        lambda batch, head, query, key: _sees_joined(case, query, key),
        *(None, None, case.q_len, case.kv_len + case.anchors, device),
    )

    def attend(q: Tensor, k: Tensor, v: Tensor, sink_logits: Tensor | None) -> Any:
        if sink_logits is None:
            return flex.flex_attention(q, k, v, block_mask=mask, enable_gqa=True)
        out, found = flex.flex_attention(
            q, k, v, block_mask=mask, enable_gqa=True, return_aux=flex.AuxRequest(lse=True)
        )
        assert isinstance(found, flex.AuxOutput) and found.lse is not None
        return (out * torch.sigmoid(found.lse - sink_logits[:, None])[..., None]).to(out.dtype)

    # Each case is a new compilation, and too many of one function fall back to eager code.
    torch.compiler.reset()
    compiled = torch.compile(attend, dynamic=False)
    return _with_anchors_joined(
        case, lambda x: compiled(*_heads_first(x), x.sink_logits).transpose(1, 2)
    )


def sdpa(case: Case, device: str) -> Contender:
    """PyTorch's own choice of kernel, with a dense mask where it has no flag."""
    mask, is_square = None, case.q_len == case.kv_len and not case.anchors
    if case.window or case.right or (case.causal and not is_square):
        query, key = (
            torch.arange(length, device=device)
            for length in (case.q_len, case.kv_len + case.anchors)
        )
        mask = _sees_joined(case, query[:, None], key[None])
    return _with_anchors_joined(
        replace(case, sink_logits=False),
        lambda x: torch.nn.functional.scaled_dot_product_attention(
            *_heads_first(x), mask, is_causal=case.causal and mask is None, enable_gqa=True
        ).transpose(1, 2),
    )


#: It takes the kind of case that its table is for.
Peer = Callable[[Any, str], Contender]

#: By device.
PEERS: dict[str, dict[str, Peer]] = {
    "cuda": {
        "swa": ours,
        "FA2": flash_attention_2,
        "FA3": flash_attention_3,
        "FA4": flash_attention_4,
        "cuDNN": cudnn,
        "Flex": flex_attention,
        "FlashInfer": flashinfer,
    },
    "cpu": {"swa": ours, "SDPA": sdpa},
}
