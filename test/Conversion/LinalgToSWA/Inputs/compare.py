"""Usage: compare.py FILE TOLERANCE

Runs a function of q, k and v as it is and raised, and compares the results.
"""

import subprocess
import sys
import tempfile

import numpy as np


def run(*passes):
    lower = ["swa-opt", sys.argv[1], *passes, "--swa-bufferize=results-to-arguments"]
    lowered = subprocess.run(lower, stdout=subprocess.PIPE, check=True).stdout
    # An argument is named after the operand that it feeds. Behind a call, it feeds none.
    signature = lowered.decode().split("func.func @main(")[1].split(") {")[0]
    names, types = zip(*(a.split(": ") for a in signature.split(", ")), strict=True)
    call = f"call @main({', '.join(names)}) : ({', '.join(types)}) -> ()"
    caller = f"module {{\nfunc.func @caller({signature}) {{\n{call}\nreturn\n}}"
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        subprocess.run(
            ["swa-run", "-", "--target=cpu", "--entry=caller", f"--output=arg3={file.name}"],
            input=lowered.replace(b"module {", caller.encode(), 1),
            check=True,
        )
        return np.load(file.name)


plain, raised = run(), run("--swa-raise-attention", "--canonicalize")
np.testing.assert_allclose(raised, plain, rtol=0, atol=float(sys.argv[2]), equal_nan=False)
