"""Usage: agree.py "TARGET..." ARRAY [ARGUMENT]...

Runs a function that has no reference on the CPU and on the other targets, and compares an array.
"""

import subprocess
import sys
import tempfile

import numpy as np

targets, array, *arguments = sys.argv[1:]


def run(target):
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        output = f"--output={array}={file.name}"
        subprocess.run(["swa-run", f"--target={target}", output, *arguments], check=True)
        return np.load(file.name)


expected = run("cpu")
assert expected.std() > 0.1
for target in targets.split()[1:]:
    np.testing.assert_allclose(run(target), expected, rtol=2**-8, atol=2**-8, equal_nan=False)
