"""The operator works with the rest of PyTorch."""

import pytest
import torch
from reference import make_qkv
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import swa
import swa.pytorch


class Layer(torch.nn.Module):
    def forward(self, q, k, v, kv_len):
        out, lse = swa.attention(
            2 * q,
            k,
            v,
            window=[20, None],
            sink_tokens=3,
            scale=q.shape[-1] ** -0.5,
            q_start=k.shape[1] - q.shape[1],
            kv_len=kv_len,
            return_lse=True,
        )
        return out + 1, lse


def make_inputs(device, batch=3, q_len=70, kv_len=90):
    lengths = torch.full((batch,), kv_len - 3, device=device)
    return (*make_qkv(device, batch=batch, q_len=q_len, kv_len=kv_len), lengths)


def assert_same(results, expected):
    torch.testing.assert_close(results, expected, rtol=0, atol=0)


@pytest.mark.parametrize("return_lse", [False, True])
def test_opcheck(device, return_lse):
    q, k, v = make_qkv(device)
    graph = make_fx(
        lambda q, k, v: swa.attention(q, k, v, window=20, kv_len=80, return_lse=return_lse)
    )(q, k, v).graph
    (call,) = graph.find_nodes(op="call_function", target=torch.ops.swa.attention.default)
    torch.library.opcheck(call.target, (q, k, v, *call.args[3:]))


def test_one_compiled_graph_serves_all_sizes(device):
    compiled = torch.compile(Layer(), fullgraph=True, dynamic=True)
    inputs = make_inputs(device)
    assert_same(compiled(*inputs), Layer()(*inputs))
    with torch.compiler.set_stance("fail_on_recompile"):
        inputs = make_inputs(device, 5, 33, 140)
        assert_same(compiled(*inputs), Layer()(*inputs))


def test_compile_takes_options_out_and_merge(device):
    def halves(q, k, v, out, window, scale):
        mask = {"window": window, "scale": scale, "q_start": 20, "return_lse": True}
        first = swa.attention(q, k, v, kv_len=40, out=out, **mask)
        return swa.merge([first, swa.attention(q, k, v, kv_first=40, k_scale=scale, **mask)])

    compiled = torch.compile(halves, fullgraph=True, dynamic=True, backend="aot_eager")
    q, k, v = make_qkv(device)
    for options in ((20, 0.125), (30, 0.25)):
        outs = torch.empty_like(q), torch.empty_like(q)
        assert_same(compiled(q, k, v, outs[0], *options), halves(q, k, v, outs[1], *options))
        assert_same(*outs)


def test_first_call_may_be_compiled(run_python):
    script = """
import swa, torch
x = torch.ones(1, 5, 1, 8)
compiled = torch.compile(lambda x: swa.attention(x, x, x), fullgraph=True, backend="eager")
print(torch.allclose(compiled(x), x))
"""
    assert run_python(script) == "True"


@pytest.mark.parametrize("strict", [False, True])
def test_export(device, strict, tmp_path):
    free = torch.export.Dim.DYNAMIC
    shapes = [{0: free, 1: free}] * 3 + [{0: free}]
    program = torch.export.export(
        Layer(), make_inputs(device), dynamic_shapes=shapes, strict=strict
    )
    torch.export.save(program, tmp_path / "layer.pt2")
    inputs = make_inputs(device, 5, 33, 140)
    assert_same(torch.export.load(tmp_path / "layer.pt2").module()(*inputs), Layer()(*inputs))


def test_autocast(device):
    q, k, v = make_qkv(device, torch.float32)
    with torch.autocast(device, torch.bfloat16):
        out = swa.attention(q, k, v.half())
    assert_same(out, swa.attention(q.bfloat16(), k.bfloat16(), v.half().bfloat16()))


def test_meta():
    out, lse = swa.attention(*make_qkv("meta", v_dim=32), return_lse=True)
    assert (out.shape, lse.shape, out.is_meta) == ((2, 70, 4, 32), (2, 4, 70), True)


def test_gradients_by_transforms():
    def get_loss(q):
        return swa.attention(q, q, q, window=5, sink_tokens=[1, 2]).square().sum()

    samples = torch.randn(3, 1, 20, 2, 16)
    leaves = samples.clone().requires_grad_()
    sum(map(get_loss, leaves)).backward()
    assert torch.equal(torch.vmap(torch.func.grad(get_loss))(samples), leaves.grad)
    assert torch.equal(
        torch.func.grad(lambda x: torch.vmap(get_loss)(x).sum())(samples), leaves.grad
    )
    with pytest.raises(NotImplementedError, match="no gradients of its gradients"):
        torch.func.grad(lambda q: torch.func.grad(get_loss)(q).sum())(samples[0])


def test_vmap():
    q, k, v = make_qkv()
    out = torch.vmap(swa.attention)(q[:, None], k[:, None], v[:, None])
    assert_same(out[:, 0], swa.attention(q, k, v))


def test_autograd_sees_a_write_to_out():
    q, k, v = make_qkv()
    saved = torch.ones_like(q)
    product = torch.ones_like(q, requires_grad=True) * saved
    swa.attention(q, k, v, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


def test_a_repeated_call_is_watched_like_the_first():
    """It takes a shorter way, which must notice all that the long one does."""
    q, k, v = make_qkv(dtype=torch.float32)
    out = torch.empty_like(q)
    first = swa.attention(q, k, v, q_start=1, out=out).clone()
    version = out._version
    assert_same(swa.attention(q, k, v, q_start=1, out=out), first)
    assert out._version > version
    with pytest.raises(TypeError, match="'q_start'"):
        swa.attention(q, k, v, q_start=1.0, out=out)

    swa.attention(q, k, v)
    with torch.autocast("cpu", torch.bfloat16):
        assert swa.attention(q, k, v).dtype == torch.bfloat16
    assert "swa.attention" in make_fx(lambda *qkv: swa.attention(*qkv))(q, k, v).code
    for _ in range(2):
        assert swa.attention(q.requires_grad_(), k, v).requires_grad


def test_forward_mode_is_refused():
    q, k, v = make_qkv()
    with pytest.raises(NotImplementedError, match="'k' has a tangent"):
        torch.func.jvp(lambda k: swa.attention(q, k, v), (k,), (k,))
    swa.attention(q, k, v)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="'q' has a tangent"):
        swa.attention(forward_ad.make_dual(q, q), k, v)


def test_graph_captures_even_a_first_call(cuda):
    q, k, v, kv_len = make_inputs(cuda)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = swa.attention(q, k, v, window=31, kv_len=kv_len)
    q.normal_()
    kv_len -= 10
    graph.replay()
    assert_same(out, swa.attention(q, k, v, window=31, kv_len=kv_len))


def test_runs_on_the_current_stream_without_waiting(cuda):
    q, k, v, kv_len = make_inputs(cuda)
    expected = swa.attention(q, k, v, kv_len=kv_len)
    late, stream = torch.zeros_like(q), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        swa.attention(late, k, v, kv_len=kv_len)
        torch.cuda._sleep(10**9)
        out = swa.attention(late.copy_(q), k, v, kv_len=kv_len)
        assert not stream.query()
    stream.synchronize()
    assert_same(out, expected)
