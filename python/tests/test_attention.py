"""Each argument reaches the kernel with its meaning, on each target."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import torch
from reference import assert_right, make_qkv

import swa

OPTIONS = {
    "causal": {},
    "window and sink tokens": {"window": 20, "sink_tokens": 3},
    "lookahead defaults to the window": {"causal": False, "window": 9},
    "lookahead of zero": {"causal": False, "window": 9, "lookahead": 0},
    "open lookahead": {"causal": False, "window": 9, "lookahead": 2**31 - 1},
    "chunk": {"chunk": 24, "kv_first": 5},
    "per head": {"causal": False, "window": [7, None], "sink_tokens": [2, 0]},
    "softcap and negative scale": {"softcap": 2.0, "scale": -0.3},
    "zero scale": {"scale": 0.0},
    "scalar positions": {"q_start": -4, "kv_len": 61, "kv_first": 2, "window": 20},
    "lists": {"q_start": [3, 40], "kv_len": [90, 0], "sink_logits": [0.5, -torch.inf, 3, 1]},
}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_options(any_device, options):
    q, k, v = make_qkv(any_device)
    out, lse = swa.attention(q, k, v, return_lse=True, **options)
    assert_right(out, q, k, v, lse, **options)


def test_few_queries_share_out_their_keys(any_device):
    q, k, v = make_qkv(any_device, q_len=5, kv_len=2500)
    options = {"window": 2100, "sink_tokens": 4, "sink_logits": [0.5, -torch.inf, 3, 1]}
    options |= {"kv_len": [2500, 2], "anchors": make_qkv(any_device, kv_len=11)[1:]}
    out, lse = swa.attention(q, k, v, return_lse=True, **options)
    assert_right(out, q, k, v, lse, **options)


@pytest.mark.parametrize("last", [-300.0, -1.0, 300.0])
def test_maximum_rises_from_far_below_zero(any_device, last):
    """A sweep starts at the diagonal, where the scores are least."""
    q, k, v = make_qkv(any_device, q_len=8, kv_len=700)
    q[..., 0] = 1
    k[..., 0] = torch.linspace(last, -2000, 700, device=any_device)[:, None]
    assert_right(swa.attention(q, k, v, scale=1.0), q, k, v, scale=1.0)


def test_array_operands(any_device):
    q, k, v = make_qkv(any_device, torch.bfloat16, v_dim=32)
    options = {
        "kv_len": torch.tensor([77, 90], dtype=torch.int32, device=any_device),
        "kv_first": torch.tensor(6, device=any_device),
        "sink_logits": torch.randn(8, dtype=torch.bfloat16, device=any_device)[::2],
        "anchors": make_qkv(any_device, torch.bfloat16, kv_len=11, v_dim=32)[1:],
    }
    assert_right(swa.attention(q, k, v, window=20, **options), q, k, v, window=20, **options)


@pytest.mark.parametrize(("stored", "dim"), [(torch.float8_e5m2, 64), (torch.float8_e4m3fn, 24)])
def test_fp8(any_device, stored, dim):
    q, k, v = make_qkv(any_device, dim=dim)
    k, v = k.to(stored), v.to(stored)
    scales = {"k_scale": 0.5, "v_scale": torch.tensor([2.0, 0.25], device=any_device)}
    assert_right(swa.attention(q, k, v, **scales), q, k, v, **scales)


@pytest.mark.parametrize(
    ("q_at", "k_at", "window"),
    [([0, 5, 5, 66], [0, 20, 23, 90], 20), ([0, 1, 1, 9], [0, 30, 33, 6500], 2100)],
    ids=["short", "few queries against many keys"],
)
def test_packed(any_device, q_at, k_at, window):
    q, k, v = make_qkv(any_device, batch=1, q_len=q_at[-1] + 4, kv_len=k_at[-1])
    mask = {"window": window, "sink_tokens": 3}
    out, lse = swa.attention(
        q[0], k[0], v[0], cu_seqlens_q=q_at, cu_seqlens_k=k_at, return_lse=True, **mask
    )
    for sequence in (0, 2):
        rows, keys = (slice(*at[sequence : sequence + 2]) for at in (q_at, k_at))
        part = q[:, rows], k[:, keys], v[:, keys]
        assert_right(out[None, rows], *part, lse[None, :, rows], **mask)
    assert not out[q_at[-1] :].any()


def test_heads_first(any_device):
    q, k, v = make_qkv(any_device)
    out, lse = swa.attention(
        *(x.transpose(1, 2).contiguous() for x in (q, k, v)), layout="bhsd", return_lse=True
    )
    assert_right(out.transpose(1, 2), q, k, v, lse)


def shifted(x):
    return torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape)


VIEWS = {
    "odd offset": shifted,
    "odd rows": lambda x: torch.nn.functional.pad(x, (0, 3))[..., :-3],
    "columns apart": lambda x: x.repeat_interleave(2, -1)[..., ::2],
    "transposed": lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_change_no_bit(any_device, view):
    q, k, v = make_qkv(any_device)
    out = view(torch.full_like(q, torch.nan))
    assert swa.attention(view(q), view(k), view(v), out=out) is out
    assert torch.equal(out, swa.attention(q, k, v))


def test_keys_shared_by_the_batch(any_device):
    q, k, v = make_qkv(any_device)
    k, v = k[:1].expand_as(k), v[:1].expand_as(v)
    assert_right(swa.attention(q, k, v), q, k, v)


def test_batch_past_the_limit_of_a_grid(device):
    q, k, v = make_qkv(device, batch=65600, q_len=1, kv_len=3, dim=16)
    # A query that sees one key gets its value.
    assert torch.equal(swa.attention(q, k, v, window=1), v[:, 2:].repeat_interleave(2, 2))


@pytest.mark.parametrize("empty", ["batch", "q_len", "kv_len"])
def test_empty(any_device, empty):
    q, k, v = make_qkv(any_device, **{empty: 0})
    out, lse = swa.attention(q, k, v, return_lse=True)
    assert torch.equal(out, torch.zeros_like(q))
    assert lse.shape == (q.shape[0], 4, q.shape[1])
    assert lse.isneginf().all()


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_numpy_agrees_with_torch(dtype):
    tensors = make_qkv(dtype=getattr(torch, np.dtype(dtype).name))
    arrays = [x.float().numpy().astype(dtype) for x in tensors]
    out = swa.attention(*arrays, window=np.int64(20), kv_len=np.array([50, 90]))
    assert type(out) is np.ndarray
    assert out.dtype == dtype
    expected = swa.attention(*tensors, window=20, kv_len=[50, 90])
    np.testing.assert_array_equal(out.astype(np.float32), expected.float())


def test_unusual_numpy_arrays():
    q, k, v = (x.numpy() for x in make_qkv(dtype=torch.float32))
    expected = swa.attention(q, k, v)
    backwards = k[:, ::-1].copy()[:, ::-1]
    backwards.flags.writeable = False
    out = swa.attention(q.astype(">f4"), backwards, np.asfortranarray(v))
    np.testing.assert_array_equal(out, expected)


class Foreign:
    """An array of a library that swa knows only through DLPack."""

    def __init__(self, source):
        self.tensor = torch.from_dlpack(source)

    from_dlpack = classmethod(lambda cls, source: cls(source))

    def __array_namespace__(self):
        return Foreign

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


def test_dlpack(device):
    q, k, v = make_qkv(device)
    out, lse = swa.attention(*map(Foreign, (q, k, v)), return_lse=True)
    assert_right(out.tensor, q, k, v, lse.tensor)
    assert torch.equal(swa.merge([(out, lse)])[0].tensor, out.tensor)


def test_thread_count_changes_no_bit():
    q, k, v = make_qkv()
    results = []
    for count in (1, 3, 0):
        swa.set_num_threads(count)
        results.append(swa.attention(q, k, v))
    assert all(torch.equal(a, b) for a, b in itertools.pairwise(results))


def test_import_needs_no_array_library(run_python):
    assert run_python("import swa, sys; print({'torch', 'numpy'} & set(sys.modules))") == "set()"
