"""How long a call takes.

Calls go round sets of inputs that together exceed the L2 cache. After a rest, so that the clock
does not depend on what ran before, they are timed nine times; the median of the last seven counts.
"""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from benchmarks.cases import Case

_REST_SECONDS = 0.15
_TIMINGS, _COUNTED = 9, 7
_LEAST_CALLS, _MOST_SETS = 8, 256


def count_sets(case: Case, device: str) -> int:
    if device == "cpu":
        return 1
    cache: int = torch.cuda.get_device_properties().L2_cache_size
    return min(max(math.ceil(2 * cache / case.bytes), 2), _MOST_SETS)


def repeat_sets(sets: Sequence[Any]) -> list[Any]:
    return list(sets) * math.ceil(_LEAST_CALLS / len(sets))


def time_by_clock(run: Callable[[], object], calls: int) -> float:
    """Microseconds for each of the `calls` that `run` makes and waits for."""
    time.sleep(_REST_SECONDS)
    seconds = []
    for _ in range(_TIMINGS):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[-_COUNTED:]) * 1e6 / calls


def time_calls(call: Callable[[Any], object], sets: Sequence[Any], device: str) -> float:
    """Microseconds for a call. On a GPU they are replayed as a CUDA graph."""
    if device == "cpu":
        return time_by_clock(lambda: call(sets[0]), 1)
    graph, calls = torch.cuda.CUDAGraph(), repeat_sets(sets)
    with torch.cuda.graph(graph):
        # Kept, so that results do not share memory and stay in the cache.
        results = [call(each) for each in calls]
    events = [torch.cuda.Event(enable_timing=True) for _ in range(_TIMINGS + 1)]
    torch.cuda.synchronize()
    time.sleep(_REST_SECONDS)
    events[0].record()
    for event in events[1:]:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    milliseconds: list[float] = [a.elapsed_time(b) for a, b in itertools.pairwise(events)]
    return statistics.median(milliseconds[-_COUNTED:]) * 1e3 / len(results)
