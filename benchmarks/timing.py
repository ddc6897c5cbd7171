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
_MOST_SETS = 256
#: Enough to hide the launch of a graph. An H100 lowers its clock after about 45 ms of load.
_REPLAY_SECONDS = 1e-3


def count_sets(case: Case, device: str) -> int:
    if device == "cpu":
        return 1
    cache: int = torch.cuda.get_device_properties().L2_cache_size
    return min(max(math.ceil(2 * cache / case.bytes), 2), _MOST_SETS)


def time_by_clock(run: Callable[[], object], calls: int) -> float:
    """Microseconds for each of the `calls` that `run` makes and waits for."""
    time.sleep(_REST_SECONDS)
    seconds = []
    for _ in range(_TIMINGS):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[-_COUNTED:]) * 1e6 / calls


def _time_replays(
    call: Callable[[Any], object], inputs: Sequence[Any], rest: float, replays: int
) -> list[float]:
    """The seconds of successive replays of a CUDA graph with a call for each of `inputs`."""
    graph = torch.cuda.CUDAGraph()
    # By default, another library that frees memory meanwhile, as JAX may, ends the capture.
    with torch.cuda.graph(graph, capture_error_mode="relaxed"):
        # Kept, so that results do not share memory and stay in the cache.
        _results = [call(each) for each in inputs]
    events = [torch.cuda.Event(enable_timing=True) for _ in range(replays + 1)]
    torch.cuda.synchronize()
    time.sleep(rest)
    events[0].record()
    for event in events[1:]:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return [a.elapsed_time(b) * 1e-3 for a, b in itertools.pairwise(events)]


def time_calls(call: Callable[[Any], object], sets: Sequence[Any], device: str) -> float:
    """Microseconds for a call."""
    if device == "cpu":
        return time_by_clock(lambda: call(sets[0]), 1)
    inputs = list(sets) * math.ceil(_REPLAY_SECONDS / _time_replays(call, sets, 0, 2)[-1])
    seconds = _time_replays(call, inputs, _REST_SECONDS, _TIMINGS)
    return statistics.median(seconds[-_COUNTED:]) * 1e6 / len(inputs)
