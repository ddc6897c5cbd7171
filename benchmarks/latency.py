"""What a call costs the host: the first one, one from the disk cache, and a warm one.

Each measurement is a fresh process, which runs this module.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch


def _time_warm(
    calls: dict[str, Callable[[], object]], wait: Callable[[], None]
) -> dict[str, float]:
    """Microseconds until each call returns. Rounds are short, so that the queue never fills, and
    alternate, so that a busy moment of the machine hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    repeats = 100
    for _ in range(31):
        for name, call in calls.items():
            wait()
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) * 1e6 / repeats for name, each in seconds.items()}


def _measure_here(device: str) -> dict[str, float]:
    def wait() -> None:
        if device == "cuda":
            torch.cuda.synchronize()

    def make_inputs(length: int) -> list[torch.Tensor]:
        shapes = ((1, heads, length, 128) for heads in (32, 8, 8))
        return [torch.randn(shape, dtype=torch.bfloat16, device=device) for shape in shapes]

    # The main case, and its heads and mask on lengths at which the host is the slower side.
    large, small = map(make_inputs, (16384, 64) if device == "cuda" else (1, 1))
    wait()
    start = time.perf_counter()
    import swa

    found = {"import_ms": (time.perf_counter() - start) * 1e3}

    def ours() -> object:
        return swa.attention(q, k, v, window=1024, sink_tokens=4, layout="bhsd")

    def theirs() -> object:
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(q, k, v, is_causal=True, enable_gqa=True)

    for name, inputs in (("first_call_ms", large), ("first_small_call_ms", small)):
        q, k, v = inputs
        start = time.perf_counter()
        ours()
        wait()
        found[name] = (time.perf_counter() - start) * 1e3

    leaf, row = q.detach().requires_grad_(), q[:, :, -1:]
    position = torch.tensor([[k.shape[2] - 1]], device=device)
    calls: dict[str, Callable[[], object]] = {
        "warm_call_us": ours,
        "sdpa_warm_call_us": theirs,
        "warm_compat_call_us": lambda: swa.compat.flash_swda_with_sink(q, q, q, 1024, 4),
        "warm_decode_call_us": lambda: swa.decode(row, k, v, position, window=1024, layout="bhsd"),
        "warm_call_with_gradients_us": lambda: swa.attention(
            leaf, k, v, window=1024, sink_tokens=4, layout="bhsd"
        ),
    }
    return found | _time_warm(calls, wait)


def measure_latency(device: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        cold, cached = (
            json.loads(
                subprocess.check_output(
                    # -P keeps this folder's modules from hiding others.
                    [sys.executable, "-P", Path(__file__), device],
                    env=os.environ | {"SWA_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"},
                )
            )
            for _ in range(2)
        )
    return {
        **cached,
        "first_call_ms": cold["first_call_ms"],
        "first_small_call_ms": cold["first_small_call_ms"],
        "first_call_from_disk_ms": cached["first_call_ms"],
    }


if __name__ == "__main__":
    print(json.dumps(_measure_here(sys.argv[1])))
