"""Which optional scratch makes the backward pass faster. The constants are of an H100.

`length` and `heads` are the dimensions of `q` and `k` that count those.
"""

import functools
import math

from swa._backend import SCALES, Backend, Operands
from swa._options import UNBOUNDED, Options

#: The keys of a member, and the queries of a step.
TILE = 64
_MULTIPROCESSORS = 132

# The mean keys to a row from which one sweep repays its passes over `dq_sums`, by head size. With
# sink tokens or anchors those also read `q` and `d_out`. Few rows do not fill the GPU evenly.
_WIDE_BAND, _FOR_SHARED_KEYS, _LEAST_ROWS = {64: 1400, 128: 2200}, 500, 3 << 15
#: So many teams of keys fill the GPU evenly without parts.
_MANY_TEAMS = 512
#: From here on, a `counter` repays the kernel that clears it.
_MANY_ROWS = 2**16
# Two members on each multiprocessor fill the GPU with chunks. Packed sequences, which may be of any
# length, take four rounds of them. A shorter chunk would not repay its own cost.
_MEMBERS, _PACKED_ROUNDS, _LEAST_CHUNK = 2 * _MULTIPROCESSORS, 4, 256


def takes_one(
    backend: Backend, options: Options, operands: Operands, length: int, has_shared_keys: bool
) -> bool:
    """Whether to give `dq_sums`."""
    q, k, v = operands["q"], operands["k"], operands["v"]
    longest = max(min(q.shape[length], k.shape[length], options.chunk or UNBOUNDED), 1)
    band = min((*options.window, longest))
    mean = band - band * band // (2 * longest) if options.causal else band
    return bool(
        q.shape[-1] == v.shape[-1] in _WIDE_BAND
        and mean >= _WIDE_BAND[q.shape[-1]] + _FOR_SHARED_KEYS * has_shared_keys
        and math.prod(q.shape[:-1]) >= _LEAST_ROWS
        and q.dtype.itemsize == 2
        and options.softcap is None
        and operands.keys().isdisjoint(("cu_seqlens_q", *SCALES))
        and backend.get_capability(q) == (9, 0)
    )


def takes_counter(
    backend: Backend, options: Options, operands: Operands, has_shared_keys: bool
) -> bool:
    """With one, the chunks of sink tokens and anchors run beside the band."""
    q = operands["q"]
    return backend.takes_counter(options, operands, _MANY_ROWS) or (
        has_shared_keys
        and math.prod(q.shape[:-1]) >= _MANY_ROWS
        and backend.get_capability(q) is not None
    )


def count_chunks(options: Options, operands: Operands, length: int, keys: int, tiles: int) -> int:
    """The `chunks` of `key_sums`, for so many shared `keys` in `tiles` over all heads."""
    queries, members = operands["q"].shape[length], _MEMBERS
    if "cu_seqlens_q" in operands:
        members *= _PACKED_ROUNDS
    elif "counter" in operands or "turns" in operands:
        # They wait less for memory on few multiprocessors, but must end before the band does.
        band = min(max(options.window, default=UNBOUNDED), options.chunk or UNBOUNDED, queries)
        shared = -(-keys // TILE) * TILE
        members = min(members, max(2 * members * shared // (band + TILE + shared), members // 4))
    return max(min(members // max(tiles, 1), queries // _LEAST_CHUNK) // 2 * 2, 1)


def count_parts(options: Options, operands: Operands, length: int, heads: int) -> int:
    """The `parts` of `band_sums`; 1 for none."""
    q, k, v = operands["q"], operands["k"], operands["v"]
    keys = TILE if max(q.shape[-1], v.shape[-1]) > 128 else 2 * TILE
    teams = math.prod(k.shape[:-1]) // keys
    if not (q.is_cuda and 0 < teams < _MANY_TEAMS):
        return 1
    queries = q.shape[length]
    if "cu_seqlens_q" in operands:
        # The longest is taken to be up to four times the mean.
        queries = min(queries, 4 * queries // len(operands["cu_seqlens_q"]))
    band = min(max(options.window, default=UNBOUNDED), options.chunk or UNBOUNDED, queries)
    group = q.shape[heads] // k.shape[heads]
    steps = group * min(band + keys, queries) // TILE
    # The last keys of a causal sequence have fewer queries than a band holds.
    short_teams = teams * band // max(k.shape[length], band, 1) if options.causal else 0
    if "dq_sums" in operands:
        return choose_ordered_parts(teams, short_teams, steps, group)
    return choose_parts(teams, short_teams, steps)


@functools.lru_cache(maxsize=1024)
def choose_ordered_parts(teams: int, short_teams: int, steps: int, group: int) -> int:
    """The same as `choose_parts`, where each part takes whole heads of the `group`."""

    def get_time(parts: int) -> float:
        longest = steps * math.ceil(group / parts) / group
        mean = steps * (teams - short_teams / 2) / _MULTIPROCESSORS
        # Blocks draw their points, so they end a fraction of one apart.
        return max(mean, longest) + longest / 4 + 7 * teams * parts / _MULTIPROCESSORS * (parts > 1)

    return min(range(1, min(group, 16) + 1), key=get_time)


@functools.lru_cache(maxsize=1024)
def choose_parts(teams: int, short_teams: int, steps: int) -> int:
    """Each team takes `steps`, but for the last `short_teams`, whose steps fall evenly to 0."""

    def get_time(parts: int) -> float:
        """In steps, of the busiest of some blocks. They take the points in rounds, to and fro."""
        points, falling = teams * parts, max(short_teams * parts, 1)
        busiest = max(
            sum(
                # A point's start and end take as long as three steps.
                3 + steps / parts * min((points - point) / falling, 1)
                for first in (block, 2 * _MULTIPROCESSORS - 1 - block)
                for point in range(first, points, 2 * _MULTIPROCESSORS)
            )
            for block in (0, 44, 88, _MULTIPROCESSORS - 1)
        )
        if parts == 1:
            # Where some multiprocessors rest, the others run at a higher clock.
            return 0.93 * busiest
        # The parts' sums are written, and a kernel reads them one after another.
        return busiest + 9 * points / _MULTIPROCESSORS + 1.5 + parts / 2

    return min((1, 2, 4, 8, 16), key=get_time)
