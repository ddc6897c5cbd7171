"""The tests of ONNX's `Attention` operator. `pytest -rs` lists those that swa cannot express."""

import numpy as np
import onnx
import onnx.backend.test.case.node.attention
import pytest
from onnx.backend.test.case.node import _NodeTestCases
from onnx.backend.test.runner import Runner

import swa

# Importing an operator's module makes its cases; `collect_testcases` would make every operator's.
# Each comes a second time, expanded into simpler operators.
CASES = [c for c in _NodeTestCases if [n.op_type for n in c.model.graph.node] == ["Attention"]]
INPUTS = ("q", "k", "v", "mask", "past_k", "past_v", "lengths")
NO_BOUND = 2**31 - 1


def split_heads(x, heads):
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def widen(x):
    """Pads a head's size to a multiple of 8. Zeros change no product."""
    return np.pad(x, [(0, 0)] * 3 + [(0, -x.shape[-1] % 8)])


def read_attributes(dim, is_causal=0, scale=None, softcap=0, **window):
    left, right = window.pop("left_window_size", -1), window.pop("right_window_size", -1)
    assert not window, "an attribute that this test does not know"
    return {
        "causal": bool(is_causal),
        "window": left + 1 if left >= 0 else None,
        "lookahead": None if is_causal else right if right >= 0 else NO_BOUND,
        "scale": dim**-0.5 if scale is None else scale,
        "softcap": softcap or None,
        "layout": "bhsd",
    }


def attend_masked(q, k, v, mask, q_start, kv_len, options):
    """Takes each row for a sequence, and merges the runs of keys that the mask leaves it."""
    if mask.dtype != bool:
        if not np.isin(mask.astype(np.float32), (0, -np.inf)).all():
            pytest.skip("adds a bias to the scores")
        mask = mask == 0
    batch, heads, rows, _ = q.shape
    seen = np.zeros((batch, heads, rows, k.shape[2] + 2), bool)
    seen[..., 1 : mask.shape[-1] + 1] = mask
    out = np.empty((batch, heads, rows, v.shape[-1]), q.dtype)
    for b, h, i in np.ndindex(batch, heads, rows):
        g = h // (heads // k.shape[1])
        arrays = q[b, h, i][None, None, None], k[b, g][None, None], v[b, g][None, None]
        edges = np.minimum(np.flatnonzero(np.diff(seen[b, h, i])), kv_len[b]).tolist() or [0, 0]
        parts = [
            swa.attention(
                *arrays,
                q_start=int(q_start[b]) + i,
                kv_first=first,
                kv_len=end,
                return_lse=True,
                **options,
            )
            for first, end in zip(edges[::2], edges[1::2], strict=True)
        ]
        out[b, h, i] = swa.merge(parts, layout="bhsd")[0].ravel()
    return out


def run(attributes, q, k, v, mask=None, past_k=None, past_v=None, lengths=None):
    """The operator's first three outputs."""
    rank, kv_heads = q.ndim, attributes.pop("kv_num_heads", None)
    q = split_heads(q, attributes.pop("q_num_heads", None))
    k, v = split_heads(k, kv_heads), split_heads(v, kv_heads)
    q_start = np.full(len(q), 0 if past_k is None else past_k.shape[2])
    if past_k is not None:
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
    kv_len = np.full(len(q), k.shape[2])
    if lengths is not None:
        q_start, kv_len = lengths - q.shape[2], lengths

    options = read_attributes(q.shape[-1], **attributes)
    arrays = widen(q), widen(k), widen(v)
    if mask is None:
        out = swa.attention(*arrays, q_start=q_start, kv_len=kv_len, **options)
    else:
        out = attend_masked(*arrays, mask, q_start, kv_len, options)
    out = out[..., : v.shape[-1]]
    if rank == 3:
        out = out.swapaxes(1, 2).reshape(len(q), q.shape[2], -1)
    return out, k, v


def test_cases_are_found():
    assert "test_attention_4d_causal" in [case.name for case in CASES]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name.removeprefix("test_attention_"))
def test_operator(case):
    (node,), ((inputs, expected),) = case.model.graph.node, case.data_sets
    attributes = {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute}
    # The softmax is always in f32, and the scores are never stored.
    for name in ("softmax_precision", "qk_matmul_output_mode"):
        attributes.pop(name, None)
    names = [name for name, given in zip(INPUTS, node.input, strict=False) if given]
    outputs = run(attributes, **dict(zip(names, inputs, strict=True)))

    found = [x for x, wanted in zip(outputs, node.output, strict=False) if wanted]
    Runner.assert_similar_outputs(expected[: len(found)], found, case.rtol, case.atol)
    if len(found) < len(expected):
        pytest.skip("returns the scores or weights; its other outputs match")
