# ruff: noqa: F821 (lit defines `config`)
import os
import subprocess

import lit.formats

config.name = "swa"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.swa_binary_dir, "test")

# `ptxas` is beside the tools and `python3` has NumPy, once the setup script has run.
config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(config.swa_binary_dir, "bin"),
        os.path.join(config.swa_binary_dir, "venv", "bin"),
        config.llvm_tools_dir,
        os.environ["PATH"],
    ]
)
for name in ("CUDA_VISIBLE_DEVICES", "SWA_PTXAS"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

config.substitutions.append(("%{examples}", os.path.join(config.swa_source_dir, "examples")))
mock = os.path.join(config.test_exec_root, "mock")
config.substitutions.append(("%{mock-driver}", f"env 'LD_LIBRARY_PATH={mock}'"))


def has_gpu():
    """Whether the driver finds a GPU that the compiler has a lowering for."""
    probe = subprocess.run(
        ["swa-run", "-", "--target=gpu"],
        input=b"func.func @nothing() { return }",
        env=config.environment,
        capture_output=True,
        check=False,
    )
    return b"target: gpu" in probe.stdout


if has_gpu():
    config.available_features.add("gpu")
