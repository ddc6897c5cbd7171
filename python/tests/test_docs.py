"""The manual's snippets and commands run, and its links lead somewhere."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import torch
from models import VOCABULARY, make_model
from reference import make_qkv
from torch.distributed.device_mesh import init_device_mesh

import swa

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These build, test or time the project, or take minutes: that is the job of CI and of other tests.
ELSEWHERE = re.compile(r"scripts/|cmake |export |lit |.*\bpython3 ")


def find_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def for_pages_with(language):
    pages = [page for page in PAGES if find_blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def run(command, folder, text=None):
    path = os.pathsep.join([str(ROOT / "build/bin"), "/usr/lib/llvm-22/bin", os.environ["PATH"]])
    subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | {"PATH": path},
        input=text,
        stdout=subprocess.DEVNULL,
        text=True,
        check=True,
    )


@pytest.fixture
def given(page, tmp_path):
    """What a page's snippets take for granted."""
    q, k, v = make_qkv(q_len=1, kv_len=1)
    names = {"torch": torch, "swa": swa, "q": q, "k": k, "v": v}
    names["k_cache"], names["v_cache"] = torch.zeros(2, 2, 16, 2, 64, dtype=q.dtype)
    names["table"], names["positions"] = torch.tensor([[[1], [0]], [[3], [5]]])
    if page.stem != "models":
        yield names
        return
    model = make_model("llama", "eager")
    # Any token ends the text.
    model.generation_config.eos_token_id = list(range(VOCABULARY))
    model.save_pretrained(tmp_path)
    names |= {"name": tmp_path, "inputs": {"input_ids": torch.tensor([[3, 4, 5]])}}
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    yield names | {"mesh": init_device_mesh("cpu", (1,), mesh_dim_names=("sequence",))}
    torch.distributed.destroy_process_group()


@for_pages_with("python")
@pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
def test_python(page, given):
    for block in find_blocks(page, "python"):
        if not torch.cuda.is_available():
            block = block.replace('"cuda"', '"cpu"').replace("16384", "99").replace("8192", "50")
        exec(block, given)


@for_pages_with("sh")
def test_commands(page, tmp_path):
    for name in ("build", "examples", "test"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "model.mlir").symlink_to(ROOT / "test/Conversion/LinalgToSWA/Inputs/sdpa.mlir")
    for command in "".join(find_blocks(page, "sh")).replace("\\\n", "").splitlines():
        if re.search(r"swa-run examples/(streaming|training)", command):
            command = re.sub(r"--sizes=\S+|#.*", "", command) + " --sizes=batch=1,q_len=40"
        if not ELSEWHERE.match(command):
            run(command, tmp_path)


@for_pages_with("mlir")
def test_mlir(page):
    for block in find_blocks(page, "mlir"):
        if "..." not in block:
            run("swa-opt --swa-lower-to-tiles", ROOT, block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        text = (page.parent / (path or page.name)).read_text()
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert anchor in ["", *anchors], path
