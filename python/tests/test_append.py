"""Appending stores each row where decoding finds it, and paged attention reads it there."""

import itertools

import caches
import pytest
import torch
from reference import assert_right, make_qkv

import swa


def assert_same(left, right):
    torch.testing.assert_close(left.float(), right.float(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("addressing", ["dense", "paged", "ring"])
def test_append_fills_the_cache(any_device, addressing):
    _, k, v = make_qkv(any_device, kv_len=24, v_dim=24)
    *expected, options = {
        "dense": caches.dense(k, v, spare=3),
        "paged": caches.paged(k, v, 5),
        "ring": caches.ring(k, v, 11, 2, [24, 24]),
    }[addressing]
    filled = [torch.full_like(x, torch.nan).transpose(1, 2) for x in expected]
    for at in torch.arange(24, device=any_device).split(6):
        new = (x[:, at].transpose(1, 2) for x in (k, v))
        swa.append(*filled, *new, at.expand(2, 6), sink_tokens=2, layout="bhsd", **options)
    for cache, right in zip(filled, expected, strict=True):
        assert_same(cache.transpose(1, 2), right)


def test_rows_outside_the_cache_are_not_stored(any_device):
    _, k, v = make_qkv(any_device, batch=1, kv_len=6)
    memory = torch.zeros(2, 4, 4, 2, 64, dtype=k.dtype, device=any_device)
    positions = torch.tensor([[-1, -9, 12, 5, 9, 2]], device=any_device)
    table = torch.tensor([[1, 2, -1]], device=any_device)
    swa.append(*memory[:, 1:3], k, v, positions, page_table=table)
    assert torch.equal(memory[:, 2, 2], torch.cat([k[:, 5], v[:, 5]]))
    assert memory.any(-1).count_nonzero() == 4


@pytest.mark.parametrize("stored", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_every_f16_is_quantized_to_the_nearest(any_device, stored):
    k = torch.arange(-(2**15), 2**15).short().view(torch.float16).view(1, 64, 2, 512)
    filled = torch.zeros(2, *k.shape, device=any_device).to(stored)
    positions, v_scale = torch.arange(64, device=any_device)[None], torch.tensor([0.3, 7.0])
    new = k.to(any_device)
    swa.append(*filled, new, new, positions, v_scale=v_scale.to(any_device))
    limit = torch.finfo(stored).max
    for cache, exact in zip(filled, (k.float(), k / v_scale[:, None]), strict=True):
        assert_same(cache.cpu(), exact.clamp(-limit, limit).to(stored))


def test_a_ring_must_hold_the_rows():
    _, k, v = make_qkv(kv_len=4)
    with pytest.raises(ValueError, match="'ring' has 4 slots; expected at least 5"):
        swa.append(k.clone(), v.clone(), k, v, torch.zeros(2, 4).int(), ring=True, sink_tokens=1)


@pytest.mark.parametrize(
    ("size", "dim", "stored"), [(16, 64, None), (1, 96, None), (7, 128, torch.float8_e4m3fn)]
)
def test_paged_attention(any_device, size, dim, stored):
    q, k, v = make_qkv(any_device, kv_len=400, dim=dim)
    k, v = (x.to(stored or x.dtype) for x in (k, v))
    options = {"window": 250, "sink_tokens": 4, "kv_len": [400, 93]}
    k_cache, v_cache, table = caches.paged(k, v, size)
    table["page_table"][1, -(-93 // size) :] = table["page_table"][0, 20 // size : 70 // size] = -5
    out, lse = swa.attention(q, k_cache, v_cache, return_lse=True, **options, **table)
    assert_right(out, q, k, v, lse, **options)


@pytest.mark.parametrize("lengths", [{"kv_len": [90, 41]}, {"cu_seqlens_k": [0, 90, 131]}])
def test_packed_queries_over_pages(any_device, lengths):
    q, k, v = make_qkv(any_device, batch=2, q_len=30)
    k_cache, v_cache, table = caches.paged(k, v, 16)
    packed, offsets = torch.cat([q[0], q[1, :9]]), [0, 30, 39]
    out = swa.attention(packed, k_cache, v_cache, cu_seqlens_q=offsets, **lengths, **table)
    for b, ((begin, end), keys) in enumerate(
        zip(itertools.pairwise(offsets), (90, 41), strict=True)
    ):
        assert_right(
            out[None, begin:end], packed[None, begin:end], k[b, None, :keys], v[b, None, :keys]
        )
