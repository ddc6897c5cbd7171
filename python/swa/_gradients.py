"""The arrays of the backward pass, whose shapes `swa.attention_backward` documents."""

import math
from typing import Any

from swa import _native
from swa._backend import SCALES, Backend, Operands
from swa._options import UNBOUNDED, Options

#: The operands that have gradients, in the op's order, and the names of those.
NAMES = {
    "q": "dq",
    "k": "dk",
    "v": "dv",
    "sink_logits": "d_sink_logits",
    "k_anchor": "dk_anchor",
    "v_anchor": "dv_anchor",
}

_ROW_STATS, _LOGIT_SUMS, _KEY_TILE = 16, 128, 64
# Chunks are cut to keep an H100's multiprocessors busy for two rounds, or for eight where packed
# sequences may be of any length. A shorter chunk would not repay its own cost.
_POINTS, _PACKED_POINTS, _LEAST_CHUNK = 264, 1056, 256


# The keys to a row, by head size, from which one sweep repays its passes over `dq_sums`. With sink
# tokens or anchors those also read `q` and `d_out`. Few keys do not fill the GPU evenly.
_WIDE_BANDS, _WIDE_BAND_WITH_SHARED_KEYS, _LEAST_KEYS = {64: 4096, 128: 2560}, 8192, 2**16

# In steps of 64 queries: what a team's start and end cost, and what its sums cost in `band_sums`.
_MULTIPROCESSORS, _MANY_TEAMS, _STEPS_OF_A_TEAM, _STEPS_OF_A_PART = 132, 512, 3, 9


def allocate(backend: Backend, operands: Operands) -> Operands:
    return {
        gradient: backend.empty(operands[name], operands[name].shape, operands[name].dtype)
        for name, gradient in NAMES.items()
        if name in operands
    }


def _takes_one_sweep(backend: Backend, options: Options, operands: Operands, length: int) -> bool:
    """Whether `dq_sums` would make the call faster. It is right either way."""
    q, k, v = operands["q"], operands["k"], operands["v"]
    band = min(*options.window, options.chunk or UNBOUNDED, q.shape[length], k.shape[length])
    return bool(
        band >= _WIDE_BANDS.get(q.shape[-1], UNBOUNDED)
        and (band >= _WIDE_BAND_WITH_SHARED_KEYS or "key_sums" not in operands)
        and math.prod(k.shape[:-1]) >= _LEAST_KEYS
        and q.shape[-1] == v.shape[-1]
        and q.dtype.itemsize == 2
        and options.softcap is None
        and operands.keys().isdisjoint(("cu_seqlens_q", *SCALES))
        and backend.is_on_hopper(q)
    )


def count_parts(teams: int, longest: float, mean: float) -> int:
    """The `parts` with which a sweep over the keys ends first, given its teams and their steps."""

    def count_steps(parts: int) -> float:
        rounds = teams * parts / _MULTIPROCESSORS
        # Teams that differ fill each other's gaps, where equal ones leave the last round short.
        busiest = rounds * mean + (math.ceil(rounds) - rounds) * (2 * mean - longest)
        steps = max(busiest, longest) / parts + math.ceil(rounds) * _STEPS_OF_A_TEAM
        return steps + (parts > 1) * (math.ceil(rounds) + 0.5) * _STEPS_OF_A_PART

    return min((1, 2, 3, 4, 6, 8, 12, 16), key=count_steps)


def _choose_parts(options: Options, operands: Operands, length: int, heads: int) -> int:
    q, k = operands["q"], operands["k"]
    keys = _KEY_TILE * (1 if max(q.shape[-1], operands["v"].shape[-1]) > 128 else 2)
    teams = math.prod(k.shape[:-1]) // keys
    if not (q.is_cuda and 0 < teams < _MANY_TEAMS):
        return 1
    queries = q.shape[length]
    if "cu_seqlens_q" in operands:
        queries = min(queries, 4 * queries // len(operands["cu_seqlens_q"]))
    band = min(max(options.window, default=UNBOUNDED), options.chunk or UNBOUNDED, queries)
    longest = q.shape[heads] / k.shape[heads] * min(band + keys, queries) / _KEY_TILE
    shortening = band / max(2 * k.shape[length], 1) if options.causal else 0
    return count_parts(teams, longest, longest * (1 - min(shortening, 0.5)))


def compute(backend: Backend, options: Options, operands: Operands) -> list[Any]:
    """The gradients of the operands that are present. The forward pass has checked their shapes."""
    q, k, v = operands["q"], operands["k"], operands["v"]
    is_packed = "cu_seqlens_q" in operands
    length, heads = (-3, -2) if options.layout == "bshd" or is_packed else (-2, -3)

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
    if shared_keys or "k_anchor" in operands:
        batch = len(operands["cu_seqlens_q"]) - 1 if is_packed else q.shape[0]
        points = max(batch * k.shape[heads] * -(-shared_keys // _KEY_TILE), 1)
        chunks = min(
            (_PACKED_POINTS if is_packed else _POINTS) // points, q.shape[length] // _LEAST_CHUNK
        )
        sizes = batch, max(chunks, 1), shared_keys, *sums_of_a_key
        scratch["key_sums"] = backend.empty(q, sizes, library.float32)
    if _takes_one_sweep(backend, options, operands | scratch, length):
        scratch["dq_sums"] = backend.empty(q, q.shape, library.float32)
        turns = q.shape[0], q.shape[heads], q.shape[length] + 1
        scratch["turns"] = backend.empty(q, turns, library.int32)
    elif backend.takes_counter(options, operands):
        scratch["counter"] = backend.empty(q, (1,), library.int32)
    if (parts := _choose_parts(options, operands, length, heads)) > 1:
        sizes = parts, *k.shape[:-3], k.shape[length], *sums_of_a_key
        scratch["band_sums"] = backend.empty(q, sizes, library.float32)

    backend.run(_native.BACKWARD, options, operands | gradients | scratch, None)
    return list(gradients.values())
