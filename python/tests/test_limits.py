"""Just inside the limits results are right, and past them calls are refused."""

import pytest
import torch
from reference import assert_right, make_qkv

import swa

LONGEST = 2**28
MASK = {"window": 40, "sink_tokens": 4}


def join(x, end, count):
    """The sink tokens, and the `count` keys before `end`."""
    return torch.cat([x[:, :4], x[:, end - count : end]], 1)


def test_longest_keys(device):
    q, k, v = make_qkv(device, batch=1, dim=8, kv_len=120)
    k, v = k[:, :, :1], v[:, :, :1]
    # Pages that nothing touches take no memory.
    long_k, long_v = (x.new_empty(1, LONGEST, 1, 8) for x in (k, v))
    for long, short in ((long_k, k), (long_v, v)):
        long[:, :4], long[:, -116:] = short[:, :4], short[:, 4:]
    assert_right(swa.attention(q, long_k, long_v, **MASK), q, k, v, **MASK)


def test_million_tokens(cuda):
    length = 2**20 + 3
    q, k, v = (torch.randn(1, length, h, 128, device=cuda).bfloat16() for h in (32, 8, 8))
    out = swa.attention(q, k, v, **MASK)
    for end in (200, length // 2 + 77, length):
        rows = slice(end - 70, end)
        assert_right(out[:, rows], q[:, rows], join(k, end, 116), join(v, end, 116), **MASK)


@pytest.mark.parametrize("position", [100_000_007, LONGEST - 1])
def test_far_position_on_a_ring(any_device, position):
    q, k, v = make_qkv(any_device, batch=1, q_len=1, kv_len=44)
    ring = torch.empty_like(k), torch.empty_like(v)
    places = torch.tensor([[*range(4), *range(position - 39, position + 1)]], device=any_device)
    for rows in (slice(0, 4), slice(4, 44)):
        swa.append(*ring, k[:, rows], v[:, rows], places[:, rows], ring=True, sink_tokens=4)
    assert_right(swa.decode(q, *ring, places[:, -1:], ring=True, **MASK), q, k, v, **MASK)


def test_many_heads(device):
    q, k, v = (torch.randn(1, 3, h, 8).to(device, torch.float16) for h in (4096, 2048, 2048))
    out = swa.attention(q, k, v)
    assert_right(out[:, :, -4:], q[:, :, -4:], k[:, :, -2:], v[:, :, -2:])


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((2, LONGEST + 1, 2, 64), "'k' has kv_len 268435457; expected 0 to 268435456"),
        ((2, 90, 2, 520), "520"),
    ],
)
def test_past_the_limits(shape, message):
    q = torch.zeros(2, 1, 2, shape[-1])
    k = q.expand(shape)
    with pytest.raises(ValueError, match=message):
        swa.attention(q, k, k)


def test_out_of_gpu_memory(cuda):
    q, k, v = make_qkv(cuda)
    with pytest.raises(torch.OutOfMemoryError):
        swa.attention(*(x[:1].expand(2**26, -1, -1, -1) for x in (q, k, v)))
    assert_right(swa.attention(q, k, v), q, k, v)


def test_gpu_in_the_child_of_a_fork(cuda, run_python):
    script = """
import os, swa, torch
q, out = torch.ones(2, 1, 70, 4, 64, dtype=torch.float16, device="cuda")
swa.attention(q, q, q, out=out)
if not os.fork():
    try:
        swa.attention(q, q, q, out=out)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    assert "fork" in run_python(script)
