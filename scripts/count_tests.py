"""Adds up the JUnit reports that are named on the command line."""

import sys
from collections import Counter
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


counts = Counter(
    outcome(case) for path in sys.argv[1:] for case in ElementTree.parse(path).iter("testcase")
)
print(", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped")))
