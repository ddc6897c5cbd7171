"""Times swa and every peer that imports, after checking each result."""

import sys
from dataclasses import replace

from benchmarks import driver
from benchmarks.cases import Case, draw_cases
from benchmarks.latency import measure_latency
from benchmarks.peers import PEERS


def main() -> int:
    parser = driver.make_parser("benchmarks", __doc__)
    parser.add_argument("--train", action="store_true", help="time the backward pass too")
    parser.add_argument("--no-latency", action="store_true", help="skip the costs to the host")
    options = parser.parse_args()
    cases = [
        replace(case, train=options.train)
        for case in driver.choose_cases(parser, options, Case, draw_cases)
        if case.train or options.draw is not None or not options.train
    ]
    return driver.run(
        parser, options, cases, PEERS, None if options.no_latency else measure_latency
    )


if __name__ == "__main__":
    sys.exit(main())
