"""Prints the ```mlir blocks under the given folders, as input for --split-input-file."""

import re
import sys
import textwrap
from pathlib import Path

BLOCK = re.compile(r"^ *```mlir\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)

for folder in sys.argv[1:]:
    for path in sorted(Path(folder).rglob("*.td")):
        for example in BLOCK.findall(path.read_text(encoding="utf-8")):
            print(f"// From {path.name}\n{textwrap.dedent(example)}// -----")
