"""The arrays of the backward pass, whose shapes `swa.attention_backward` documents."""

from typing import Any

from swa import _native, _sweeps
from swa._backend import Backend, Operands, find_row_dims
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

_ROW_STATS, _LOGIT_SUMS = 16, 128


def allocate(backend: Backend, operands: Operands) -> Operands:
    return {
        gradient: backend.empty(operands[name], operands[name].shape, operands[name].dtype)
        for name, gradient in NAMES.items()
        if name in operands
    }


def compute(backend: Backend, options: Options, operands: Operands) -> list[Any]:
    """The gradients of the operands that are present. The forward pass has checked their shapes."""
    q, k, v = operands["q"], operands["k"], operands["v"]
    is_packed = "cu_seqlens_q" in operands
    length, heads = find_row_dims(options, operands)

    # Sink tokens past the last key would only take scratch. Powers of two make few kernels.
    most = 1 << k.shape[length].bit_length()
    options = options._replace(sink_tokens=tuple(min(n, most) for n in options.sink_tokens))
    shared_keys = max(options.sink_tokens, default=0)
    if "k_anchor" in operands:
        shared_keys += operands["k_anchor"].shape[1 if options.layout == "bshd" else 2]

    library, gradients = backend.library, allocate(backend, operands)
    scratch = {"row_stats": backend.empty(q, (*q.shape[:-1], _ROW_STATS), library.bfloat16)}
    sums_of_a_key = 2 * k.shape[heads], max(k.shape[-1], v.shape[-1])
    if "sink_logits" in operands:
        scratch["logit_sums"] = backend.empty(q, (q.shape[heads], _LOGIT_SUMS), library.float32)
    has_shared_keys = shared_keys > 0 or "k_anchor" in operands
    if _sweeps.takes_one(backend, options, operands, length, has_shared_keys):
        scratch["dq_sums"] = backend.empty(q, q.shape, library.float32)
        turns = q.shape[0], q.shape[heads], q.shape[length] + 1
        scratch["turns"] = backend.empty(q, turns, library.int32)
    elif _sweeps.takes_counter(backend, options, operands, has_shared_keys):
        scratch["counter"] = backend.empty(q, (1,), library.int32)
    if has_shared_keys:
        batch = len(operands["cu_seqlens_q"]) - 1 if is_packed else q.shape[0]
        tiles = batch * k.shape[heads] * -(-shared_keys // _sweeps.TILE)
        chunks = _sweeps.count_chunks(options, operands | scratch, length, shared_keys, tiles)
        sizes = batch, chunks, shared_keys, *sums_of_a_key
        scratch["key_sums"] = backend.empty(q, sizes, library.float32)
    if (parts := _sweeps.count_parts(options, operands | scratch, length, heads)) > 1:
        sums = parts, *k.shape[:-3], k.shape[length], *sums_of_a_key
        scratch["band_sums"] = backend.empty(q, sums, library.float32)

    backend.run(_native.BACKWARD, options, operands | gradients | scratch, None)
    return list(gradients.values())
