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

# The keys to a row from which one sweep repays its passes over `dq_sums`. With sink tokens or
# anchors those also read `q` and `d_out`. Few keys do not fill the GPU evenly.
_WIDE_BAND, _WIDE_BAND_WITH_SHARED_KEYS, _LEAST_KEYS = 2560, 8192, 2**17
#: So many teams of keys fill the GPU evenly without parts.
_MANY_TEAMS = 512


def takes_one(backend: Backend, options: Options, operands: Operands, length: int) -> bool:
    """Whether to give `dq_sums`."""
    q, k, v = operands["q"], operands["k"], operands["v"]
    band = min(*options.window, options.chunk or UNBOUNDED, q.shape[length], k.shape[length])
    return bool(
        band >= (_WIDE_BAND_WITH_SHARED_KEYS if "key_sums" in operands else _WIDE_BAND)
        and math.prod(k.shape[:-1]) >= _LEAST_KEYS
        and q.shape[-1] == v.shape[-1] in (64, 128)
        and q.dtype.itemsize == 2
        and options.softcap is None
        and operands.keys().isdisjoint(("cu_seqlens_q", *SCALES))
        and backend.get_capability(q) == (9, 0)
    )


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
    steps = q.shape[heads] // k.shape[heads] * min(band + keys, queries) // TILE
    # The last keys of a causal sequence have fewer queries than a band holds.
    short_teams = teams * band // max(k.shape[length], band, 1) if options.causal else 0
    return choose_parts(teams, short_teams, steps)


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
