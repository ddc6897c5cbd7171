"""A bad argument raises an error that names it, and the next call works."""

import re

import numpy as np
import pytest
import torch
from reference import assert_right, make_qkv
from torch._subclasses import FakeTensorMode

import swa
import swa.pytorch

q, k, v = make_qkv()
read_only = np.zeros(q.shape, np.float16)
read_only.flags.writeable = False
as_numpy = {"q": q.numpy(), "k": k.numpy(), "v": v.numpy()}

CASES = [
    ({"q": [1.0]}, TypeError, "'q' is of type list; expected an array"),
    ({"k": None}, TypeError, "'k' is None; expected a torch.Tensor"),
    ({"k": k.numpy()}, TypeError, "'k' is of type ndarray; expected a torch.Tensor"),
    ({"v": v.to_sparse()}, TypeError, "'v' is batched, sparse or nested"),
    ({"q": q.bool()}, TypeError, "'q' holds bool"),
    ({"q": q.double()}, ValueError, "'q' holds 'f64'; expected 'f16', 'bf16' or 'f32'"),
    ({"v": v.bfloat16()}, ValueError, "'v' holds 'bf16'; expected 'f16'"),
    ({"q": q[0]}, ValueError, "'q' has rank 3; expected 4"),
    ({"q": q[0, 0, 0, 0], "return_lse": True}, ValueError, "'q' has rank 0; expected 4"),
    ({"k": k[None, None]}, ValueError, "'k' has rank 6"),
    ({"k": k.to("meta")}, ValueError, "'k' is on a meta device; expected the CPU or a CUDA"),
    ({"q": q[:, :, :3]}, ValueError, "'k' has 2 heads; expected a divisor of the 3 heads of 'q'"),
    ({"k": k[..., :32]}, ValueError, "'k' has dim 32; expected 64, as in 'q'"),
    ({"v": v[..., :12]}, ValueError, "'v' has v_dim 12; expected a multiple of 8"),
    ({"k": k[:1]}, ValueError, "'k' has batch 1; expected 2, as in 'q'"),
    ({"v": v[:, :5]}, ValueError, "'v' has kv_len 5; expected 90, as in 'k'"),
    ({"window": 0}, ValueError, "'window' is 0; expected at least 1"),
    ({"window": 2.5}, TypeError, "'window' is of type float; expected an int"),
    ({"window": True}, TypeError, "'window' is of type bool"),
    ({"window": []}, ValueError, "'window' is an empty list"),
    ({"window": [1, 2, 3]}, ValueError, "'window' has 3 entries; expected 1, or one for each"),
    ({"lookahead": 3}, ValueError, "'lookahead' is given with 'causal'"),
    ({"lookahead": -1, "causal": False}, ValueError, "'lookahead' is -1; expected at least 0"),
    ({"chunk": 0}, ValueError, "'chunk' is 0; expected at least 1"),
    ({"sink_tokens": -1}, ValueError, "'sink_tokens' is -1; expected at least 0"),
    ({"causal": "no"}, TypeError, "'causal' is of type str; expected True or False"),
    ({"softcap": 0}, ValueError, "'softcap' is 0"),
    ({"scale": float("nan")}, ValueError, "'scale' is "),
    ({"scale": "1"}, TypeError, "'scale' is of type str; expected a number"),
    ({"layout": "sbhd"}, ValueError, "'layout' is 'sbhd'; expected 'bshd' or 'bhsd'"),
    ({"q_start": 2**40}, ValueError, "'q_start' is 1099511627776; expected -268435456 to"),
    ({"q_start": 2**70}, ValueError, "'q_start' is 1180591620717411303424; expected"),
    ({"q_start": 1.0}, TypeError, "'q_start' is of type float"),
    ({"kv_len": 91}, ValueError, "'kv_len' is 91; expected 0 to 90, the length of 'k'"),
    ({"kv_len": [1, 2, 3]}, ValueError, "'kv_len' has batch 3; expected 2, as in 'q'"),
    ({"kv_len": [1.5, 2]}, TypeError, "'kv_len' is of type float"),
    ({"kv_first": torch.zeros(2)}, ValueError, "'kv_first' holds 'f32'; expected 'i32' or 'i64'"),
    ({"sink_logits": torch.zeros(2)}, ValueError, "'sink_logits' has q_heads 2; expected 4"),
    ({"sink_logits": torch.zeros(1, 4)}, ValueError, "'sink_logits' has rank 2; expected 1"),
    ({"k_scale": torch.ones(3)}, ValueError, "'k_scale' has 3 entries"),
    ({"k_scale": float("inf")}, ValueError, "'k_scale' is INF; expected a number that is finite"),
    ({"anchors": k}, TypeError, "'anchors' is of type Tensor; expected a pair"),
    ({"cu_seqlens_q": [0, 70]}, ValueError, "'cu_seqlens_k' is given; expected both or neither"),
    ({"page_table": torch.zeros(2, 1)}, ValueError, "'page_table' holds 'f32'"),
    ({"out": q}, ValueError, "'out' is the memory of 'q'"),
    ({"out": q[:, :9].clone()}, ValueError, "'out' has q_len 9; expected 70, as in 'q'"),
    ({"out": q[:1].clone().expand_as(q)}, ValueError, "'out' has stride 0 along dimension 0"),
    ({"out": read_only, **as_numpy}, ValueError, "'out' is read-only"),
]


@pytest.mark.parametrize(("change", "error", "message"), CASES, ids=[case[2] for case in CASES])
def test_refused(change, error, message):
    with pytest.raises(error, match=re.escape(message)):
        swa.attention(**{"q": q, "k": k, "v": v} | change)
    assert_right(swa.attention(q, k, v), q, k, v)


def test_device_mix(cuda):
    with pytest.raises(ValueError, match="'k' is on the CPU; expected cuda:0, where 'q' is"):
        swa.attention(q.cuda(), k, v.cuda())


def test_rocm(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    with FakeTensorMode(), pytest.raises(ValueError, match="'q' is on a ROCm device"):
        swa.pytorch.BACKEND.pack_all({"q": torch.empty(3, device="cuda:0")}, {})


def test_unknown_target(monkeypatch):
    monkeypatch.setenv("SWA_TARGET", "tpu")
    with pytest.raises(ValueError, match="SWA_TARGET is 'tpu'; expected 'auto', 'cpu' or 'sim'"):
        swa.attention(q, k, v)
