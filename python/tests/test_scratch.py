"""The optional scratch that a GPU gets, which follows from sizes alone."""

import pytest
import torch

from swa import _native
from swa._options import read_options
from swa.pytorch import BACKEND


@pytest.fixture(autouse=True)
def simulator(monkeypatch):
    monkeypatch.setenv("SWA_TARGET", "sim")
    monkeypatch.setenv("SWA_CHIP", "sm_90a")


def describe(length, kv_heads=8, group=4, causal=True, window=None, lookahead=None, sink_tokens=0):
    options = read_options(causal, window, lookahead, None, sink_tokens, None, None, "bshd")
    q, k = (
        torch.empty((), dtype=torch.bfloat16).expand(1, length, heads, 128)
        for heads in (kv_heads * group, kv_heads)
    )
    return options, BACKEND.pack_all({"q": q, "k": k, "v": k, "out": q}, {})


def choose(*arguments, **options):
    return _native.choose_backward_scratch(*describe(*arguments, **options))


@pytest.mark.parametrize(("lookahead", "is_dealt"), [(None, False), (2**31 - 1, False), (9, True)])
def test_equal_work_is_not_dealt_out(lookahead, is_dealt):
    assert _native.takes_counter(*describe(8192, causal=False, lookahead=lookahead)) == is_dealt


@pytest.mark.parametrize(
    ("length", "kv_heads", "group", "window", "parts"),
    [(8192, 2, 4, None, 2), (512, 8, 4, None, 4), (8192, 1, 32, 512, 2), (8192, 4, 2, None, 1)],
)
def test_parts_fill_the_gpu(length, kv_heads, group, window, parts):
    assert choose(length, kv_heads, group, window=window).parts == parts


def test_parts_of_one_sweep_take_whole_heads():
    choice = choose(15744, 1, 16, window=6144)
    assert (choice.dq_sums, choice.parts) == (True, 8)


def test_only_wide_bands_on_hopper_take_one_sweep(monkeypatch):
    assert choose(16384, window=4096).dq_sums
    assert not choose(16384, window=1024).dq_sums
    monkeypatch.setenv("SWA_CHIP", "sm_80")
    assert not choose(16384, window=4096).dq_sums


def test_on_hopper_few_chunks_run_beside_the_band(monkeypatch):
    beside = choose(16384, window=256, sink_tokens=4)
    monkeypatch.setenv("SWA_CHIP", "sm_80")
    after = choose(16384, window=256, sink_tokens=4)
    assert (beside.counter, beside.chunks, after.counter, after.chunks) == (True, 8, False, 32)
