"""Compares the tile programs of tiles.mlir with NumPy.

The inputs are small integers, so every result is exact.
"""

from pathlib import Path

import numpy as np
from harness import run
from numpy.testing import assert_array_equal

PATH = Path(__file__).with_name("tiles.mlir")
generator = np.random.default_rng(0)


def integers(*shape):
    return generator.integers(-3, 4, shape).astype(np.float32)


def check_boxes(i, j, begin, end):
    array, source = integers(30, 25), integers(19, 21)
    after, tile, _ = run(PATH, "boxes", array, integers(19, 21), source, i, j, begin, end)
    expected = np.zeros_like(tile)
    for row, column in np.ndindex(17, 21):
        if max(begin, 0) <= i + row < min(end, 30) and 0 <= j + column < 25:
            expected[row, column] = array[i + row, j + column]
            array[i + row, j + column] = source[row, column]
    assert_array_equal(tile, expected)
    assert_array_equal(after, array)


def check_carried(count):
    a, b = integers(19, 21), integers(19, 21)
    x, y = a, b
    for i in range(count):
        loaded = np.pad(a[i:], ((0, i), (0, 0)))
        x, y = y, x + y if i % 2 else x.max(1, keepdims=True) - loaded
    for _ in range(count):
        x = y - x
    assert_array_equal(run(PATH, "carried", a, b, count), [y, x])


def check_products():
    x = integers(18, 22)
    s, y = x @ x.T, x - x.max(1, keepdims=True)
    assert_array_equal(run(PATH, "products", x, x)[1], x + s @ x + s @ y + (s + x @ y.T) @ x)


def check_idle_lanes():
    values, x = integers(20), integers(19, 21)
    row, column = np.ogrid[:19, :21]
    entry = 19 // (19 - row)
    wide = values[entry].repeat(21, 1)
    middle = np.concatenate([x, wide])[5:24]
    product = wide * np.where((entry <= column) & (column < 19 - row), middle, x)
    out = run(PATH, "idle_lanes", values, x, integers(19, 7))[2]
    assert_array_equal(out, product.reshape(19, 3, 7).sum(1))


def check_any():
    x = integers(19, 21) + 9
    x[-1, -1] = 1
    assert_array_equal(run(PATH, "any", x, 1), [x])
    assert_array_equal(run(PATH, "any", x, 2), [-x])


def check_points(m, n):
    expected = np.zeros((40, 50, 3), np.float32)
    (counts,) = run(PATH, "points", expected, m, n)
    expected[: max(m, 0), : max(n, 0), :2] = 3
    assert_array_equal(counts, expected)


check_boxes(2, 3, 0, 30)
check_boxes(-4, -3, -9, 11)
check_boxes(20, 8, 23, 99)
check_boxes(2**31 - 5, -(2**31), 0, 2**31 - 1)
check_carried(0)
check_carried(5)
check_products()
check_idle_lanes()
check_any()
check_points(37, 41)
check_points(-2, -3)
