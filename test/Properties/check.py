"""Runs drawn cases through swa-run, which compares them with its float64 reference.

Every case has NaN in the keys and values that no row sees. Some run again without the NaN,
and with the simulator set differently, and must give the same bits. A case that fails is
shrunk, and printed as a command that repeats it. SWA_CHIP picks the chip, as it does for
swa-run.
"""

import argparse
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from attention_cases import draw_attention

# Why a pinned schedule may be refused. Such a case runs unpinned instead.
REFUSED_SCHEDULE = re.compile(
    r"bytes of shared memory; expected at most"
    r"|expected tiles and stages that fit"
    r"|'stages'; expected at least"
    r"|for the registers of a 'team'"
    r"|rows of a multiple of 32 bytes"
    r"|has no 'producers' in its schedule"
)
SHRUNK_FAILURES = 3


class Draw:
    """Named random choices.

    Each depends only on the case and on its own name. So adding a choice changes no other, and
    a case shrinks by taking the simplest value for the names in `simplest`.
    """

    def __init__(self, seed, simplest=frozenset()):
        self.seed = seed
        self.simplest = simplest
        self.shrinkable = {}  # An ordered set.

    def pick(self, name, choices, weights=None):
        if name in self.simplest:
            return choices[0]
        (choice,) = random.Random(f"{self.seed}/{name}").choices(choices, weights)
        if choice != choices[0]:
            self.shrinkable[name] = None
        return choice

    def flag(self, name, probability):
        return self.pick(name, [False, True], [1 - probability, probability])

    def integer(self, name, least, most):
        return self.pick(name, range(least, most + 1))


@dataclass
class Outcome:
    failure: str = ""
    schedule: str = "chosen"


def draw_simulator(draw, target, run):
    if target != "sim":
        return []
    late_first = not draw.flag("early completion", 0.5)
    return [
        f"--sim-completion={'late' if late_first == (run == 0) else 'early'}",
        f"--sim-multiprocessors={draw.pick(f'multiprocessors {run}', [1, 2, 3, 5])}",
    ]


def try_case(draw, target, gradients):
    chip = "cpu" if target == "cpu" else os.environ.get("SWA_CHIP") or "sm_90a"
    case = draw_attention(draw, chip, gradients)
    options = [f"--target={target}", f"--seed={draw.integer('inputs', 0, 999)}", *case.options]
    unpinned = [option for option in options if not option.startswith("--schedule")]
    outcome = Outcome(schedule="chosen" if options == unpinned else "pinned")
    commands = []

    def run(*more):
        """Returns what swa-run printed, if it failed, and the bytes of the outputs."""
        command = ["swa-run", "-", *options, *more]
        commands.append(command)
        with tempfile.TemporaryDirectory() as scratch:
            paths = {name: Path(scratch, f"{name}.npy") for name in case.outputs}
            result = subprocess.run(
                command + [f"--output={name}={path}" for name, path in paths.items()],
                input=case.source,
                text=True,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                check=False,
            )
            if result.returncode:
                return f"{result.stdout}exit status {result.returncode}", None
            return "", [path.read_bytes() for path in paths.values()]

    checks = ["--verify", "--verify-rows=0", "--poison", *draw_simulator(draw, target, 0)]
    failure, bits = run(*checks)
    if outcome.schedule == "pinned" and REFUSED_SCHEDULE.search(failure):
        options, outcome.schedule = unpinned, "refused"
        commands.clear()
        failure, bits = run(*checks)
    if not failure and draw.flag("run twice", 0.25):
        failure, other_bits = run(*draw_simulator(draw, target, 1))
        if not failure and bits != other_bits:
            failure = "the two runs give different bits"
    if failure:
        scripts = [f"{shlex.join(command)} <<'EOF'\n{case.source}EOF\n" for command in commands]
        outcome.failure = "".join(scripts) + failure
    return outcome


def shrink(seed, target, gradients):
    """Makes each choice its simplest in turn, and keeps those changes that still fail."""
    draw = Draw(seed)
    failure = try_case(draw, target, gradients).failure
    tried = set()
    while name := next((name for name in draw.shrinkable if name not in tried), None):
        tried.add(name)
        simpler = Draw(seed, draw.simplest | {name})
        if simpler_failure := try_case(simpler, target, gradients).failure:
            draw, failure = simpler, simpler_failure
    return failure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=["sim", "cpu", "gpu"], required=True)
    parser.add_argument("--cases", type=int, default=100, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--gradients", action="store_true", help="add the backward pass")
    parser.add_argument("--no-shrink", action="store_true", help="print failures as drawn")
    arguments = parser.parse_args()
    target, gradients = arguments.target, arguments.gradients

    seeds = range(arguments.first, arguments.first + arguments.cases)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = list(pool.map(lambda seed: try_case(Draw(seed), target, gradients), seeds))
    failed = {seed: it.failure for seed, it in zip(seeds, outcomes, strict=True) if it.failure}
    for index, (seed, failure) in enumerate(failed.items()):
        if index < SHRUNK_FAILURES and not arguments.no_shrink:
            failure = shrink(seed, target, gradients) or failure
        print(f"--- case {seed} fails:\n{failure}\n", flush=True)

    schedules = Counter(outcome.schedule for outcome in outcomes)
    print(
        f"{target}: {len(seeds) - len(failed)} of {len(seeds)} cases pass; "
        f"pinned schedules: {schedules['pinned']} ran, {schedules['refused']} were refused"
    )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
