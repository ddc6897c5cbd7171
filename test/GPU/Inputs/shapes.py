"""Verifies attention on shapes at the edges of tiles, windows and groups.

usage: shapes.py TARGET [COMMAND TO RUN swa-run UNDER]...
"""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

# (q_len, kv_len): equal, and queries below and above the keys.
LENGTHS = [(1, 1), (63, 63), (65, 65), (1000, 1000), (1, 1000), (65, 1000), (1000, 63)]
# Window 1, one beyond every length, sinks that overlap the window, and sinks beyond a tile.
MASKS = [
    "causal, window = 1",
    "causal, window = 5000, sink_tokens = 4",
    "causal, window = 32, sink_tokens = 70",
    "causal, window = 256, sink_tokens = 4",
    "causal, window = 100, sink_tokens = 300",
    "causal",
    "window = 65, lookahead = 64",
]
GROUPS = [1, 4, 5, 8]
TYPES = ["64xf16", "128xbf16", "128xf16", "64xbf16", "128xbf16"]
ORDERS = ["bshd", "bhsd", "bshd"]

SOURCE = """
!q = memref<?x?x{heads}x{type}, strided<[?, ?, ?, 1]>>
!kv = memref<?x?x2x{type}, strided<[?, ?, ?, 1]>>
!lse = memref<?x{heads}x?xf32>
func.func @attention(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse) {{
  swa.attention #swa.mask<{mask}> ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  return
}}
"""


def verify(case):
    ((q_len, kv_len), mask), group, element, order = case
    target, *wrapper = sys.argv[1:]
    command = ["swa-run", "-", f"--target={target}", "--verify", "--verify-rows=0", "--poison"]
    command += [f"--sizes=batch=2,q_len={q_len},kv_len={kv_len}", f"--order={order}"]
    source = SOURCE.format(heads=2 * group, type=element, mask=mask)
    run = subprocess.run(wrapper + command, input=source, capture_output=True, text=True)
    passed = run.returncode == 0 and "verify: PASS" in run.stdout
    if not passed:
        print(case, run.stdout, run.stderr, sep="\n")
    return passed


def main():
    # The lists' lengths share no factor, so each entry meets many of the others.
    others = map(itertools.cycle, (GROUPS, TYPES, ORDERS))
    cases = list(zip(itertools.product(LENGTHS, MASKS), *others, strict=False))
    if len(sys.argv) > 2:
        cases = cases[3::9]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        passed = sum(pool.map(verify, cases))
    print(f"{passed} of {len(cases)} shapes verified")
    return passed != len(cases)


if __name__ == "__main__":
    sys.exit(main())
