"""Usage: add_references.py ORIGINAL < TRANSFORMED

Prints the functions of both files. Each transformed one has its original as `swa.reference`, so
that `swa-run --verify` compares the two.
"""

import re
import sys
from pathlib import Path

original = Path(sys.argv[1]).read_text(encoding="utf-8")
print(
    re.sub(r"^func\.func @(\w+)", r"func.func private @\1.original", original, flags=re.MULTILINE)
)
transformed = re.sub(r"^(module.*\{|\})$", "", sys.stdin.read(), flags=re.MULTILINE)
attributes = r"\1 attributes {swa.reference = @\2.original} {"
print(re.sub(r"(func\.func @(\w+).*) \{$", attributes, transformed, flags=re.MULTILINE))
