"""What the benchmarks share: their options, and timing each peer on each case."""

import argparse
import os
import platform
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path

import torch

from benchmarks import timing
from benchmarks.cases import Case, Inputs, Kind, load_cases
from benchmarks.check import check
from benchmarks.peers import Peer, with_gradients
from benchmarks.report import Report, Row, Timing


def measure(peer: Peer, case: Case, sets: list[Inputs], device: str) -> Timing:
    contender = peer(case, device)
    prepared = [contender.prepare(inputs) for inputs in sets]
    check(contender.computes, sets[0], contender.call(prepared[0]))
    if case.train:
        contender = with_gradients(contender)
        prepared = [contender.prepare(inputs) for inputs in sets]
        contender.call(prepared[0])
    if contender.time:
        microseconds = contender.time(prepared)
    else:
        microseconds = timing.time_calls(contender.call, prepared, device)
    dropped = [
        field.name.replace("_", " ")
        for field in fields(case)
        if getattr(case, field.name) != getattr(contender.computes, field.name)
    ]
    notes = [f"without the {' and '.join(dropped)}"] if dropped else []
    notes += [f"{contender.untimed} beforehand"] if contender.untimed else []
    return Timing(microseconds, "; ".join(notes) or None)


def run_case(case: Case, peers: dict[str, Peer], device: str) -> Row:
    """Removes from `peers` those that turn out not to be installed."""
    torch.manual_seed(0)
    sets = [case.make_inputs(device) for _ in range(timing.count_sets(case, device))]
    row = Row(case)
    for name, peer in list(peers.items()):
        try:
            result = measure(peer, case, sets, device)
        except ImportError as error:
            # cuDNN needs JAX for some cases only.
            if name != "cuDNN":
                print(f"  {name}: not installed ({error})", file=sys.stderr)
                del peers[name]
                continue
            result = Timing(None, str(error))
        except Exception as error:
            # Peers refuse shapes with errors of every type, and the others still count.
            result = Timing(None, str(error).strip().partition("\n")[0][:160] or repr(error))
        row.timings[name] = result
        time = "-" if result.microseconds is None else f"{result.microseconds:.1f} us"
        print(f"  {name}: {time} {result.note or ''}", file=sys.stderr)
    return row


def make_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python3 -m {module}", description=description)
    parser.set_defaults(module=module)
    source = parser.add_mutually_exclusive_group()
    default = Path(__file__).parent / "workloads.json"
    source.add_argument("--cases", type=Path, default=default, help="a JSON file of shapes")
    source.add_argument("--draw", type=int, metavar="N", help="time N random shapes instead")
    parser.add_argument("--seed", type=int, default=0, help="of the drawn shapes")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases, by name")
    parser.add_argument("--peers", metavar="NAME,...", help="the peers beside swa; '' for none")
    parser.add_argument("--dtype", choices=("bfloat16", "float16"), help="for all cases")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--out", type=Path, default=Path("build/benchmark"), metavar="FOLDER")
    return parser


def choose_cases(
    parser: argparse.ArgumentParser,
    options: argparse.Namespace,
    kind: type[Kind],
    draw: Callable[[int, int], list[Kind]],
) -> list[Kind]:
    try:
        drawn = options.draw is not None
        cases = draw(options.draw, options.seed) if drawn else load_cases(options.cases, kind)
        return [
            replace(case, dtype=options.dtype or case.dtype)
            for case in cases
            if re.search(options.only, case.name)
        ]
    except (OSError, ValueError, re.error) as error:
        parser.error(str(error))


def _choose_peers(
    parser: argparse.ArgumentParser, names: str | None, peers: dict[str, Peer]
) -> dict[str, Peer]:
    wanted = [*peers] if names is None else ["swa", *filter(None, names.split(","))]
    if unknown := [name for name in wanted if name not in peers]:
        parser.error(f"--peers names '{unknown[0]}'; expected some of {', '.join(peers)}")
    return {name: peers[name] for name in wanted}


def run(
    parser: argparse.ArgumentParser,
    options: argparse.Namespace,
    cases: Sequence[Case],
    peers_by_device: dict[str, dict[str, Peer]],
    measure_latency: Callable[[str], dict[str, float]] | None = None,
) -> int:
    """Writes the report, and returns the exit status."""
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; --device=cpu times the CPU")
    peers = _choose_peers(parser, options.peers, peers_by_device[options.device])
    if not cases:
        parser.error("no case is left to time")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(str(error))

    on_gpu = options.device == "cuda"
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    report = Report(
        {
            "device": torch.cuda.get_device_name()
            if on_gpu
            else f"{threads} {platform.machine()} threads",
            "PyTorch": torch.__version__,
            "command": shlex.join(["python3", "-m", options.module, *sys.argv[1:]]),
        }
    )
    for index, case in enumerate(cases, 1):
        print(f"[{index}/{len(cases)}] {case.name}", file=sys.stderr)
        report.rows.append(run_case(case, peers, options.device))
        # So that a run that is cut short leaves what it has.
        report.write(options.out)
    if measure_latency:
        print("costs to the host", file=sys.stderr)
        report.latency = measure_latency(options.device)
        report.write(options.out)
    print(report.to_markdown())
    try:
        report.draw(options.out / "chart.svg")
    except ImportError:
        print("no chart: matplotlib is not installed", file=sys.stderr)
    return int(any(row.get_time("swa") is None for row in report.rows))
