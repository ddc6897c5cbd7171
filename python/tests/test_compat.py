import pytest
import torch
from reference import assert_right, make_qkv

from swa import compat


def heads_first(*tensors):
    return [x.transpose(1, 2).contiguous() for x in tensors]


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("length", [256, 512, 1024, 2048])
def test_flash_attention_triton_matches_sdpa(device, length, causal):
    q, k, v = torch.randn(3, 2, 4, length, 64).to(device, torch.float16)
    out = compat.flash_attention_triton(q, k, v, causal=causal)
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal).float()
    # Neighbours in f16 are more than 1e-3 apart from 2 on.
    step = 2 ** expected.abs().log2().floor() * torch.finfo(torch.float16).eps
    assert ((out - expected).abs() <= step.clamp(min=1e-3)).all()


@pytest.mark.parametrize(
    ("arguments", "meaning"),
    [
        ((True, 0.2, 20, 3), {"scale": 0.2, "window": 20, "sink_tokens": 3}),
        ((True, None, 0, 3), {}),
        ((False, None, 20, 3), {"causal": False}),
    ],
)
def test_flash_attention_triton(device, arguments, meaning):
    q, k, v = make_qkv(device, q_len=90)
    out = compat.flash_attention_triton(*heads_first(q, k, v), *arguments)
    assert_right(out.transpose(1, 2), q, k, v, **meaning)


def test_flash_swda_with_sink(device):
    q, k, v = make_qkv(device, q_len=90)
    out = compat.flash_swda_with_sink(*heads_first(q, k, v), 20, sink_size=3)
    assert_right(out.transpose(1, 2), q, k, v, window=20, sink_tokens=3)


@pytest.mark.parametrize("is_causal", [False, True])
def test_triton_fa(device, is_causal):
    q, k, v = make_qkv(device)
    out = compat.triton_fa(*heads_first(q, k, v), 0.2, is_causal, 7)
    assert_right(out.transpose(1, 2), q, k, v, scale=0.2, causal=is_causal, q_start=7)


def test_attention_triton_wrapper_reads_int8_as_fp8(device):
    q, k, v = make_qkv(device)
    k, v = k.to(torch.float8_e5m2), v.to(torch.float8_e5m2)
    arrays = heads_first(q, k.view(torch.int8), v.view(torch.int8))
    out = compat.attention_triton_wrapper(*arrays, 100)
    assert_right(out.transpose(1, 2), q, k, v, scale=0.1, q_start=0)
    if device == "cpu":
        assert (
            compat.attention_triton_wrapper(*(x.numpy() for x in arrays), 100) == out.numpy()
        ).all()


def test_paged_fieldprint_attention(device):
    q, k, v = make_qkv(device)
    anchors = make_qkv(device, kv_len=11)[1:]
    out = compat.paged_fieldprint_attention(*heads_first(q, k, v, *anchors))
    assert_right(out.transpose(1, 2), q, k, v, causal=False, anchors=anchors)
