"""Runs a function of an MLIR file on the CPU, with NumPy arrays."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np


def run(path, entry, *arguments):
    """Returns every array argument as it is after the call."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["swa-run", path, "--target=cpu", f"--entry={entry}"]
        files = []
        for number, argument in enumerate(arguments):
            if not isinstance(argument, np.ndarray):
                command.append(f"--set=arg{number}={argument}")
                continue
            file = Path(folder, f"{number}.npy")
            np.save(file, argument)
            command += [f"--input=arg{number}={file}", f"--output=arg{number}={file}"]
            files.append(file)
        subprocess.run(command, check=True)
        return [np.load(file) for file in files]
