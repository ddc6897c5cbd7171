import subprocess
from xml.etree import ElementTree

import pytest
import torch
from reference import make_qkv

import swa
from swa._native import FOLDER


@pytest.fixture(scope="module")
def streaming():
    # Nothing runs, so the arrays need no memory worth the name.
    arrays = (x.expand(-1, 3000, -1, -1) for x in make_qkv(q_len=1, kv_len=1))
    return swa.explain(*arrays, window=256, sink_tokens=4)


def swa_tool(name, *arguments, text):
    command = [FOLDER / "bin" / name, "-", *arguments]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def test_shows_every_level(streaming):
    assert streaming.target == "sm_90a"
    assert "#swa.mask<causal, window = 256, sink_tokens = 4>" in streaming.ir["input"]
    assert streaming.schedule in streaming.ir["swa-choose-schedule"]
    assert "swa.grid" in streaming.ir["swa-tile-attention"]
    assert "wgmma.mma_async" in streaming.ptx
    for text in streaming.ir.values():
        swa_tool("swa-opt", text=text)


def test_agrees_with_swa_compile(streaming):
    source = streaming.ir["input"]
    assert swa_tool("swa-compile", "--emit=ptx", text=source) == streaming.ptx
    assert swa_tool("swa-compile", "--emit=svg", "--q-len=3000", text=source) == streaming.svg


def test_renders(streaming):
    labels = "".join(ElementTree.fromstring(streaming.svg).itertext())
    assert "#swa.mask<causal" in labels
    assert f"{streaming.wasted_share:.1%} of the computed scores" in labels
    page = streaming._repr_html_()
    assert streaming.svg in page
    assert "#swa.mask&lt;causal" in page
    assert "#swa.mask<" not in page
    assert streaming.schedule in repr(streaming)


def test_f32_is_explained_for_the_cpu():
    found = swa.explain(*make_qkv(dtype=torch.float32, dim=8), window=1)
    assert (found.target, found.ptx) == ("cpu", None)
    # Each query sees one key, and no tile is narrower than 16.
    assert 15 / 16 <= found.wasted_share < 1


def test_refuses_what_attention_does():
    q, k, v = make_qkv()
    with pytest.raises(ValueError, match="'v' has kv_len 5"):
        swa.explain(q, k, v[:, :5])
    with pytest.raises(TypeError, match="windw"):
        swa.explain(q, k, v, windw=3)
    with pytest.raises(ValueError, match="sm_12"):
        swa.explain(q, k, v, target="sm_12")
