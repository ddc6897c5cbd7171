"""Compares the functions and conversions of math.mlir with NumPy."""

from pathlib import Path

import numpy as np
from harness import run
from numpy.testing import assert_allclose, assert_array_equal

PATH = Path(__file__).with_name("math.mlir")
np.seterr(all="ignore")

special = [-np.inf, np.inf, np.nan, 0, 1e30, -1e30, -1e-10, 127.99, 1 + 2**-8, 1 + 3 * 2**-8]
generator = np.random.default_rng(0)
spread = [generator.uniform(-limit, limit, 4096) for limit in (1e-3, 2, 130)]
x = np.concatenate([special, np.arange(-130, 131), *spread]).astype(np.float32)
_, exp2, log2, tanh, bf16, f16 = run(PATH, "functions", *[x] * 6, len(x) // 256 + 1)

wide = x.astype(np.float64)
powers = np.where(x < -126, 0, np.exp2(wide)).astype(np.float32)
assert_allclose(exp2, powers, rtol=3e-7)
assert_array_equal(exp2[x == np.floor(x)], powers[x == np.floor(x)])
assert_allclose(log2, np.log2(wide), rtol=3e-7)
assert_allclose(tanh, np.tanh(wide), rtol=5e-7)
assert_array_equal(f16, x.astype(np.float16))
mantissa, exponent = np.frexp(wide)
assert_array_equal(bf16, np.ldexp(np.round(mantissa * 256) / 256, exponent))

byte = np.arange(256)
e5m2, e4m3 = run(PATH, "fp8", *[np.zeros(256, np.float32)] * 2)
assert_array_equal(e5m2, (byte << 8).astype(np.uint16).view(np.float16))
exponent, mantissa = byte >> 3 & 15, byte & 7
size = np.where(exponent == 0, mantissa * 2.0**-9, (8 + mantissa) * 2.0 ** (exponent - 10))
assert_array_equal(e4m3, np.where(byte & 127 == 127, np.nan, np.where(byte < 128, size, -size)))
