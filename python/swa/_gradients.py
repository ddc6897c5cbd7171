"""The arrays of the backward pass, whose shapes `swa.attention_backward` documents."""

from typing import Any

from swa import _native
from swa._backend import Backend, Operands, Results, find_row_dims
from swa._options import Options

#: The operands that have gradients, in the op's order, and the names of those.
NAMES = {
    "q": "dq",
    "k": "dk",
    "v": "dv",
    "sink_logits": "d_sink_logits",
    "k_anchor": "dk_anchor",
    "v_anchor": "dv_anchor",
}

_ROW_STATS, _LOGIT_SUMS, _SAMPLES = 16, 128, 128


def list_gradients(operands: Operands) -> Results:
    return {
        gradient: (operands[name].shape, operands[name].dtype)
        for name, gradient in NAMES.items()
        if name in operands
    }


def list_scratch(backend: Backend, options: Options, operands: Operands) -> Results:
    """The forward pass has checked the shapes of `operands`."""
    q, k, v, library = operands["q"], operands["k"], operands["v"], backend.library
    length, heads = find_row_dims(options, operands)
    forward = {name: x for name, x in operands.items() if name not in ("d_out", "d_lse")}
    choice = _native.choose_backward_scratch(options, backend.pack_all(forward, {}))

    scratch: Results = {"row_stats": ((*q.shape[:-1], _ROW_STATS), library.bfloat16)}
    sums_of_a_key = 2 * k.shape[heads], max(k.shape[-1], v.shape[-1])
    if "sink_logits" in operands:
        scratch["logit_sums"] = (q.shape[heads], _LOGIT_SUMS), library.float32
    shared_keys = max(options.sink_tokens, default=0)
    if "k_anchor" in operands:
        shared_keys += operands["k_anchor"].shape[1 if options.layout == "bshd" else 2]
    if shared_keys or "k_anchor" in operands:
        batch = len(operands["cu_seqlens_q"]) - 1 if "cu_seqlens_q" in operands else q.shape[0]
        scratch["key_sums"] = (batch, choice.chunks, shared_keys, *sums_of_a_key), library.float32
    if choice.dq_sums:
        scratch["dq_sums"] = q.shape, library.float32
        scratch["turns"] = (q.shape[0], q.shape[heads], q.shape[length] + 1), library.int32
    if choice.counter:
        scratch["counter"] = (1,), library.int32
    if choice.samples:
        scratch["samples"] = (q.shape[heads], _SAMPLES), library.float32
    if choice.parts > 1:
        sizes = choice.parts, *k.shape[:-3], k.shape[length], *sums_of_a_key
        scratch["band_sums"] = sizes, library.float32
    return scratch


def compute(backend: Backend, options: Options, operands: Operands) -> list[Any]:
    """The gradients of the operands that are present. They are added to `operands`."""
    if options.sink_tokens:
        # Those past the last key would only take scratch. Powers of two make few kernels.
        most = 1 << operands["k"].shape[find_row_dims(options, operands)[0]].bit_length()
        options = options._replace(sink_tokens=tuple(min(n, most) for n in options.sink_tokens))
    backend.run(_native.BACKWARD, options, operands, return_lse=False)
    return [operands[gradient] for name, gradient in NAMES.items() if name in operands]
