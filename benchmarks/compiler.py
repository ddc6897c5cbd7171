"""How the compiler's time and memory grow with the length, the window and the number of ops."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

#: Each case's length, window and number of ops.
_CASES = [
    (2**13, 1024, 1),
    (2**27, 1024, 1),
    (2**27, 2**26, 1),
    (2**13, 1024, 4),
    (2**13, 1024, 16),
    (2**13, 1024, 64),
]


def write_module(length: int, window: int, ops: int) -> str:
    """One function of static sizes. No two of its ops have the same window."""
    q, kv = (f"memref<1x{length}x{heads}x128xbf16>" for heads in (32, 8))
    body = "".join(
        f"  swa.attention #swa.mask<causal, window = {window + index}, sink_tokens = 4>\n"
        f"      ins(%q, %k, %v : {q}, {kv}, {kv}) outs(%out : {q})\n"
        for index in range(ops)
    )
    return f"func.func @f(%q: {q}, %k: {kv}, %v: {kv}, %out: {q}) {{\n{body}  return\n}}\n"


def measure(command: list[str]) -> tuple[float, float]:
    """The processor seconds of `command` and its children, and the peak MiB of the largest."""
    with subprocess.Popen(command) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"error: {' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    print("| Length | Window | Ops | Seconds | MiB |\n|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "module.mlir")
        command = ["swa-compile", str(source), "--emit=cubin", "-o", os.devnull, *sys.argv[1:]]
        for length, window, ops in _CASES:
            source.write_text(write_module(length, window, ops))
            seconds, memory = min(measure(command) for _ in range(3))
            print(f"| {length} | {window} | {ops} | {seconds:.2f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
