"""swa-run reads .npy files as NumPy writes them, or says why not; NumPy reads its outputs."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

SMALL = sys.argv[1]
Path("bf16.mlir").write_text("func.func @keep(%x: memref<?x?x?xbf16>) { return }")
Path("i32.mlir").write_text("func.func @keep(%x: memref<?xi32>) { return }")


def run(*arguments):
    Path("out.npy").unlink(missing_ok=True)
    return subprocess.run(["swa-run", "--target=cpu", *arguments], capture_output=True, text=True)


def read_back(source="bf16.mlir"):
    result = run(source, "--input=arg0=in.npy", "--output=arg0=out.npy")
    assert result.returncode == 0, result.stderr
    return np.load("out.npy")


def assert_refused(cause, *arguments):
    result = run(*(arguments or ("bf16.mlir", "--input=arg0=in.npy", "--output=arg0=out.npy")))
    assert result.returncode == 1, result
    assert cause in result.stderr, result.stderr
    assert not Path("out.npy").exists()


values = np.arange(-30, 30).reshape(3, 4, 5)
for dtype in ("<f2", ">f2", "<f4", ">f4", "<f8", ">f8", "i1", ">i2", "<i8", ml_dtypes.bfloat16):
    for order in "CF":
        np.save("in.npy", values.astype(dtype, order=order))
        np.testing.assert_array_equal(read_back(), values.astype(np.float32), strict=True)

inexact = np.random.default_rng(0).standard_normal(values.shape, np.float32)
for version in ((1, 0), (2, 0), (3, 0)):
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, inexact, version)
    np.testing.assert_array_equal(read_back(), inexact.astype(ml_dtypes.bfloat16).astype("f4"))

for array in (np.array([7, 2**31 - 1], np.uint32), np.zeros(0, np.int64)):
    np.save("in.npy", array)
    np.testing.assert_array_equal(read_back("i32.mlir"), array.astype(np.int32), strict=True)

for array, cause in (
    (values[0], "'arg0' has rank 2 in 'in.npy'; expected 3"),
    (values.astype(np.complex64), "holds '<c8'; expected floats or integers"),
    (values.astype(object), "holds '|O'"),
    (np.zeros((1, 1, 1), [("a", "f4")]), "holds records"),
    (values * 1e40, "is outside the range of bf16"),
):
    np.save("in.npy", array)
    assert_refused(cause)

for array, cause in (([2**31], "outside the range of i32"), ([0.5], "holds '<f8'; expected i32")):
    np.save("in.npy", array)
    assert_refused(cause, "i32.mlir", "--input=arg0=in.npy")

np.save("whole.npy", values)
np.savez("archive.npz", values)
whole = Path("whole.npy").read_bytes()
for content, cause in (
    (b"", "is not a .npy file"),
    (b"1.0, 2.0, 3.0\n", "is not a .npy file"),
    (Path("archive.npz").read_bytes(), "is a .npz archive"),
    (whole[:40], "ends inside its header"),
    (whole[:-1], "has 479 bytes of data; expected 480"),
    (whole.replace(b"shape", b"shapf"), "has a malformed header"),
):
    Path("in.npy").write_bytes(content)
    assert_refused(cause)

# Files give the sizes, and must agree with the function and with each other.
inputs = [f"--input={name}={name}.npy" for name in "qkv"]
np.save("q.npy", np.zeros((1, 1, 4, 64)))
np.save("k.npy", np.zeros((1, 3, 2, 64)))
np.save("v.npy", np.broadcast_to(np.array([1.0, 2.0, 6.0])[:, None, None], (1, 3, 2, 64)))
result = run(SMALL, *inputs, "--set=kv_len=3", "--order=bhsd", "--verify", "--output=out=out.npy")
assert result.returncode == 0, result
np.testing.assert_array_equal(np.load("out.npy"), np.full((1, 1, 4, 64), 3, "f2"), strict=True)

np.save("v.npy", np.zeros((1, 5, 2, 64)))
assert_refused("'v' has kv_len 5; expected 3, as in 'k'", SMALL, *inputs, "--output=out=out.npy")
np.save("q.npy", np.zeros((1, 1, 8, 64)))
assert_refused("'q' has q_heads 8; expected 4", SMALL, *inputs)
