"""Gradients through PyTorch, against those of the float64 reference."""

import pytest
import torch
from reference import make_qkv, reference
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

import swa
import swa.compat
import swa.pytorch
from swa._native import BackwardScratch


def differentiate(function, inputs):
    """The gradients of a random loss over the finite entries of what `function` returns."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    generator = torch.Generator().manual_seed(1)
    loss = 0
    for result in function(*leaves):
        weights = torch.randn(result.shape, generator=generator).half().to(result.device)
        loss = loss + (result.double().nan_to_num(neginf=0) * weights).sum()
    return torch.autograd.grad(loss, leaves)


def assert_right_gradients(ours, plain, inputs):
    """`plain` takes the type of its products after the inputs."""
    dtype = inputs[0].dtype
    wide = [x.cpu().double() for x in inputs]
    exact = differentiate(lambda *x: plain(*x, dtype=torch.float64), wide)
    usual = differentiate(lambda *x: plain(*x, dtype=dtype), wide)
    for found, right, rounded, x in zip(
        differentiate(ours, inputs), exact, usual, inputs, strict=True
    ):
        assert (found.shape, found.dtype, found.device) == (x.shape, x.dtype, x.device)
        unit = max(torch.finfo(dtype).eps, 1e-5) * right.abs().max()
        assert (found.cpu() - right).abs().max() <= 3 * (rounded - right).abs().max() + unit


def force_scratch(monkeypatch, parts=1, dq_sums=False, counter=False):
    choice = BackwardScratch(2, parts, dq_sums, counter, samples=dq_sums)
    monkeypatch.setattr("swa._native.choose_backward_scratch", lambda *_: choice)
    monkeypatch.setattr("swa._native.takes_counter", lambda *_: counter)
    monkeypatch.setattr(swa.pytorch.BACKEND, "_plans", {})


def aim_at(keys):
    """Queries with a score of 13, which leaves other keys about a thousandth of the weight."""
    return keys / keys.square().sum(-1, keepdim=True) * 13 * keys.shape[-1] ** 0.5


def assert_same(results, expected):
    torch.testing.assert_close(results, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window": [20, None], "sink_tokens": [3, 0]},
        {"window": 20, "sink_tokens": 10**6},
        {"causal": False, "window": 9, "lookahead": 30, "softcap": 2.0},
        {"chunk": 32, "q_start": -5, "kv_first": 7, "kv_len": 80, "k_scale": 0.5, "v_scale": 3.0},
    ],
    ids=str,
)
def test_masks(any_device, options):
    assert_right_gradients(
        lambda *x: swa.attention(*x, return_lse=True, **options),
        lambda *x, dtype: reference(*x, dtype, **options),
        make_qkv(any_device),
    )


def test_sink_logits_and_anchors(any_device):
    def options(logits, *anchors):
        return {"window": 20, "sink_tokens": 2, "sink_logits": logits, "anchors": anchors}

    anchors = make_qkv(any_device, kv_len=5, v_dim=32)[1:]
    assert_right_gradients(
        lambda q, k, v, *x: swa.attention(q, k, v, return_lse=True, **options(*x)),
        lambda q, k, v, *x, dtype: reference(q, k, v, dtype, **options(*x)),
        [*make_qkv(any_device, q_len=600, v_dim=32), torch.randn(4).to(any_device), *anchors],
    )


@pytest.mark.parametrize(
    ("peak", "dim", "options"),
    [
        ("own key", 64, {"window": 40}),
        ("own key", 136, {"window": 40, "softcap": 30.0, "k_scale": 0.5, "v_scale": 3.0}),
        ("far key", 64, {"window": 200, "sink_logits": [1.0, 2.0, 3.0, -torch.inf]}),
        ("sink token", 64, {"window": 40, "sink_tokens": 4}),
        ("anchor", 40, {"window": 40}),
    ],
    ids=str,
)
def test_rows_that_put_nearly_all_weight_on_one_key(any_device, peak, dim, options):
    _, k, v = make_qkv(dtype=torch.float32, batch=1, kv_len=300, dim=dim)
    anchors = make_qkv(dtype=torch.float32, batch=1, kv_len=3, dim=dim)[1:]
    aim = {
        "own key": k[:, -70:],
        "far key": k[:, 110:180],
        "sink token": k[:, 2:3],
        "anchor": anchors[0][:, 1:2],
    }[peak].expand(1, 70, 2, dim)
    q = aim_at(aim) / options.get("k_scale", 1)
    inputs = [q.repeat_interleave(2, 2), k, v, *anchors[: 2 * (peak == "anchor")]]
    assert_right_gradients(
        lambda q, k, v, *x: [swa.attention(q, k, v, anchors=x or None, **options)],
        lambda q, k, v, *x, dtype: reference(q, k, v, dtype, anchors=x, **options)[:1],
        [x.to(any_device, torch.bfloat16) for x in inputs],
    )


@pytest.mark.parametrize(
    ("batch", "options"),
    [
        (64, {"window": 40}),
        (64, {"window": 100, "sink_logits": [1.0, 2.0, 3.0, -torch.inf]}),
        (2, {"window": 150}),
        (2, {"window": 40, "sink_tokens": 1}),
    ],
    ids=["sliding", "sliding with logits", "ordered", "ordered with a sink token"],
)
def test_a_single_sweep_is_redone_for_a_head_of_such_rows(gpu_device, batch, options, monkeypatch):
    if batch == 2:
        force_scratch(monkeypatch, parts=2, dq_sums=True)
    q, k, v = make_qkv(dtype=torch.float32, batch=batch, q_len=200, kv_len=200)
    # The other KV head's gradients are too small to hide an error behind.
    v[:, :, 0] /= 1024
    q[:, :, 2:] = aim_at(k[:, :1, 1:] if "sink_tokens" in options else k[:, :, 1:])
    assert_right_gradients(
        lambda *x: [swa.attention(*x, **options)],
        lambda *x, dtype: reference(*x, dtype, **options)[:1],
        [x.to(gpu_device, torch.bfloat16) for x in (q, k, v)],
    )


@pytest.mark.parametrize("parts", [1, 2, 5])
def test_one_sweep_changes_only_the_rounding(gpu_device, parts, monkeypatch):
    inputs = [x.transpose(1, 2) for x in make_qkv(gpu_device, q_len=300, kv_len=400)]

    def ours(*x):
        return [swa.attention(*x, window=200, sink_tokens=3, layout="bhsd")]

    two = differentiate(ours, inputs)
    force_scratch(monkeypatch, parts, dq_sums=True)
    one = differentiate(ours, inputs)
    torch.testing.assert_close(one, two, rtol=0, atol=2e-3)
    if gpu_device == "cpu":
        assert not torch.equal(one[0], two[0])


@pytest.mark.parametrize("layout", ["bhsd", "packed"])
def test_work_is_dealt_out_and_split_in_parts(any_device, layout, monkeypatch):
    inputs = make_qkv(any_device, q_len=300, kv_len=300)
    options = {"window": 200, "sink_tokens": 3}
    if layout == "packed":
        inputs = [x.flatten(0, 1) for x in inputs]
        offsets = torch.tensor([0, 20, 450, 590], device=any_device)
        options |= {"cu_seqlens_q": offsets, "cu_seqlens_k": offsets}
    else:
        inputs = [x.transpose(1, 2) for x in inputs]
        options["layout"] = layout

    def run(parts, takes_counter):
        force_scratch(monkeypatch, parts, counter=takes_counter)
        return differentiate(lambda *x: [swa.attention(*x, **options)], inputs)

    plain, split = run(1, False), run(3, True)
    assert_same(run(1, True), plain)
    torch.testing.assert_close(split, plain, rtol=2**-10, atol=1e-5)
    assert not torch.equal(split[1], plain[1])


@pytest.mark.parametrize("target", ["sim", "cuda"])
def test_many_keys_under_a_narrow_window_take_the_sliding_sweep(target, request, monkeypatch):
    if target == "sim":
        monkeypatch.setenv("SWA_TARGET", "sim")
    device = "cpu" if target == "sim" else request.getfixturevalue("cuda")
    inputs = [*make_qkv(batch=90, q_len=140, kv_len=140), torch.randn(4)]

    def ours(q, k, v, logits):
        return [swa.attention(q, k, v, window=40, sink_logits=logits)]

    found = differentiate(ours, [x.to(device) for x in inputs])
    monkeypatch.delenv("SWA_TARGET", raising=False)
    torch.testing.assert_close(
        found, differentiate(ours, inputs), rtol=2e-3, atol=8e-3, check_device=False
    )


def test_a_packed_sequence_keeps_its_nan_to_itself(any_device):
    q, k, v = (x[0] for x in make_qkv(any_device, q_len=100, kv_len=100))
    offsets = torch.tensor([0, 37, 90], device=any_device)

    def packed(*x):
        return [swa.attention(*x, sink_tokens=2, cu_seqlens_q=offsets, cu_seqlens_k=offsets)]

    clean = differentiate(packed, (q, k, v))
    for x in (q, k, v):
        x[37:90] = torch.nan
    for found, expected in zip(differentiate(packed, (q, k, v)), clean, strict=True):
        assert_same(found[:37], expected[:37])
        assert found[:37].any()
        assert not found[90:].any()


def test_keys_without_queries_get_zeros(any_device):
    gradients = differentiate(lambda *x: [swa.attention(*x)], make_qkv(any_device, q_len=0))
    assert [x.any() for x in gradients] == [False] * 3


def test_huge_scores_give_finite_gradients(any_device):
    q, k, v = make_qkv(any_device, torch.bfloat16)
    gradients = differentiate(lambda *x: [swa.attention(*x)], (1e5 * q, 1e5 * k, v))
    assert [x.isfinite().all() for x in gradients] == [True] * 3


def test_upstream_gradient_may_have_any_strides(any_device):
    inputs = [x.requires_grad_() for x in make_qkv(any_device)]
    out = swa.attention(*inputs)
    for upstream in (torch.ones_like(out[0, 0, 0, 0]).expand_as(out), out.detach()):
        assert_same(
            torch.autograd.grad(out, inputs, upstream, retain_graph=True),
            torch.autograd.grad(out, inputs, upstream.clone().contiguous(), retain_graph=True),
        )


def test_merge(device):
    def halves(q, k, v):
        mask = {"window": 30, "q_start": 20, "return_lse": True}
        return swa.merge(
            [swa.attention(q, k, v, kv_len=40, **mask), swa.attention(q, k, v, kv_first=40, **mask)]
        )

    assert_right_gradients(
        halves, lambda *x, dtype: reference(*x, dtype, window=30), make_qkv(device)
    )


def test_compat_trains(device):
    def ours(*inputs):
        out = swa.compat.flash_swda_with_sink(*(x.transpose(1, 2) for x in inputs), 20, 4)
        return [out.transpose(1, 2)]

    assert_right_gradients(
        ours,
        lambda *x, dtype: reference(*x, dtype, window=20, sink_tokens=4)[:1],
        make_qkv(device, kv_len=70),
    )


def layer(q, k, v, logits):
    return [swa.attention(2 * q, k, v, window=20, sink_tokens=3, sink_logits=logits)]


@pytest.mark.parametrize(
    "wrapped",
    [
        torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager"),
        lambda *x: checkpoint(layer, *x, use_reentrant=False),
    ],
    ids=["compile", "checkpoint"],
)
def test_wrappers_change_no_bit(device, wrapped):
    inputs = [*make_qkv(device), torch.randn(4, device=device)]
    assert_same(differentiate(wrapped, inputs), differentiate(layer, inputs))


def test_opcheck(device):
    inputs = make_qkv(device)
    graph = make_fx(lambda *x: swa.attention(*x, window=20, sink_tokens=2))(*inputs).graph
    (call,) = graph.find_nodes(op="call_function", target=torch.ops.swa.attention.default)
    torch.library.opcheck(call.target, (*(x.requires_grad_() for x in inputs), *call.args[3:]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x | {n: x[n].to(torch.float8_e5m2) for n in "kv"}, "'k' holds 'f8E5M2'; for gr"),
        (lambda x: x | {"v": x["v"].repeat(1, 1, 1, 5)}, "'v' has v_dim 320; for gradients"),
        (lambda x: x | {"k_scale": torch.ones(1, requires_grad=True)}, "'k_scale' requires a gr"),
    ],
)
def test_refusals(change, message):
    q, k, v = make_qkv()
    out = swa.attention(q.requires_grad_(), **change({"k": k, "v": v}))
    with pytest.raises(ValueError, match=message):
        out.sum().backward()


def test_second_order_is_refused():
    q, k, v = make_qkv()
    (dq,) = torch.autograd.grad(swa.attention(q.requires_grad_(), k, v).sum(), q, create_graph=True)
    with pytest.raises(NotImplementedError, match="gradients of its gradients"):
        dq.sum().backward()
