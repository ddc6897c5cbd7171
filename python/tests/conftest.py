import os
import subprocess
import sys

import pytest
import torch


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SWA_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        patch.delenv("SWA_TARGET", raising=False)
        yield


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return "cuda"


def select_target(request, monkeypatch):
    if request.param == "sim":
        monkeypatch.setenv("SWA_TARGET", "sim")
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture(params=["cpu", "sim", "cuda"])
def any_device(request, monkeypatch):
    """The device of the arrays, once for each target."""
    return select_target(request, monkeypatch)


@pytest.fixture(params=["sim", "cuda"])
def gpu_device(request, monkeypatch):
    """The same for the targets that run a GPU's kernels."""
    return select_target(request, monkeypatch)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture
def start_python():
    """Starts a script in a fresh process, with more in its environment."""

    def start(script, **environment):
        return subprocess.Popen(
            [sys.executable, "-c", script],
            env=os.environ | {name: str(value) for name, value in environment.items()},
            stdout=subprocess.PIPE,
            text=True,
        )

    return start


@pytest.fixture
def run_python(start_python):
    """Returns what a script prints. It must succeed."""

    def run(script, **environment):
        process = start_python(script, **environment)
        output, _ = process.communicate()
        assert process.returncode == 0
        return output.strip()

    return run
