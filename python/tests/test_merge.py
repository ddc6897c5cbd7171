import numpy as np
import pytest
import torch
from reference import assert_right, make_qkv

import swa


def split(q, k, v, **options):
    """Parts over the keys before 40 and from 40 on. The first rows see nothing at all."""
    options |= {"q_start": -3, "return_lse": True}
    return [
        swa.attention(q, k, v, **keys, **options) for keys in ({"kv_len": 40}, {"kv_first": 40})
    ]


def test_parts_make_the_whole(device):
    q, k, v = make_qkv(device)
    out, lse = swa.merge(split(q, k, v))
    assert_right(out, q, k, v, lse, q_start=-3)


def test_heads_first():
    q, k, v = make_qkv()
    parts = split(*(x.transpose(1, 2) for x in (q, k, v)), layout="bhsd")
    out, lse = swa.merge(parts, layout="bhsd")
    assert_right(out.transpose(1, 2), q, k, v, lse, q_start=-3)
    with pytest.raises(ValueError, match=r"'lse' of part 0 is \[2, 4, 70\].* in layout 'bshd'"):
        swa.merge(parts)


@pytest.mark.filterwarnings("error")
def test_packed_numpy():
    q, k, v = make_qkv(batch=1)
    parts = split(*(x[0].numpy() for x in (q, k, v)), cu_seqlens_q=[0, 70], cu_seqlens_k=[0, 90])
    out, lse = swa.merge(parts)
    assert out.dtype == np.float16
    assert_right(torch.from_numpy(out)[None], q, k, v, torch.from_numpy(lse)[None], q_start=-3)


def test_bad_parts():
    out, lse = swa.attention(*make_qkv(), return_lse=True)
    with pytest.raises(ValueError, match="'parts' is empty"):
        swa.merge([])
    with pytest.raises(TypeError, match=r"'parts\[0\]' is of type Tensor; expected a pair"):
        swa.merge([out, lse])
    with pytest.raises(ValueError, match=r"'out' of part 1 is \[1, 70, 4, 64\]"):
        swa.merge([(out, lse), (out[:1], lse)])
