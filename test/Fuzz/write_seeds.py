"""Usage: write_seeds.py FOLDER"""

import re
import struct
import sys
from pathlib import Path

import numpy as np

folder, tests = Path(sys.argv[1]), Path(__file__).parents[1]

text = "".join(path.read_text() for path in sorted(tests.glob("Dialect/*/*.mlir")))
for index, attribute in enumerate(sorted(set(re.findall(r"#(?:swa|wg)\.\w+<[^<>]*>", text)))):
    (folder / f"attribute-{index}").write_text(attribute)

# Without its cubin, which only the driver reads.
artifact = (tests / "Stored/Inputs/version-1.swa").read_bytes()
(cubin,) = struct.unpack_from("<Q", artifact, 28)
(folder / "artifact").write_bytes(artifact[:28] + bytes(8) + artifact[36 + cubin :])

for index, dtype in enumerate(["<f2", ">f4", "<f8", "<i4", ">u8", "V2"]):
    np.save(folder / f"array-{index}", np.zeros((2, 3), dtype, "CF"[index % 2]))
