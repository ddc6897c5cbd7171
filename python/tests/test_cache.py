"""Whatever happens to the cache folder, the result is right."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from reference import assert_right, make_qkv

import swa

# Under a window of 1, each query gets its own value.
SCRIPT = """
import numpy as np, swa
x = np.arange(40, dtype=np.float32).reshape(1, 5, 1, 8) / 40
print(np.allclose(swa.attention(x, x, x, window=1), x))
"""


def identity(path):
    return path.stat().st_ino, path.stat().st_mtime_ns


@pytest.fixture
def entry(run_python, tmp_path):
    assert run_python(SCRIPT, SWA_CACHE_DIR=tmp_path) == "True"
    (path,) = tmp_path.iterdir()
    return path


def test_second_process_reads_the_entry(run_python, entry):
    before = identity(entry)
    assert run_python(SCRIPT, SWA_CACHE_DIR=entry.parent) == "True"
    assert [identity(path) for path in entry.parent.iterdir()] == [before]


DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[:300] + bytes([data[300] ^ 1]) + data[301:],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_entry_is_replaced(run_python, entry, damage):
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert run_python(SCRIPT, SWA_CACHE_DIR=entry.parent) == "True"
    assert entry.read_bytes() == whole


def test_entry_under_another_name_is_not_run(run_python, entry):
    run_python(SCRIPT.replace("window=1", "window=2"), SWA_CACHE_DIR=entry.parent)
    (other,) = set(entry.parent.iterdir()) - {entry}
    other.replace(entry)
    assert run_python(SCRIPT, SWA_CACHE_DIR=entry.parent) == "True"


def test_killed_writer_leaves_no_entry(start_python, run_python, tmp_path):
    die_while_writing = """
import resource, signal, sys
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""
    with start_python(die_while_writing + SCRIPT, SWA_CACHE_DIR=tmp_path) as writer:
        assert writer.wait() < 0
    assert [path.suffix for path in tmp_path.iterdir()] == [".partial"]
    assert run_python(SCRIPT, SWA_CACHE_DIR=tmp_path) == "True"


def test_full_disk(run_python, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run_python(limit + SCRIPT, SWA_CACHE_DIR=tmp_path, PYTHONDONTWRITEBYTECODE=1) == "True"
    assert not list(tmp_path.iterdir())


def test_folder_that_cannot_be_written(run_python, tmp_path):
    # Permissions would not stop root.
    (tmp_path / "file").touch()
    assert run_python(SCRIPT, SWA_CACHE_DIR=tmp_path / "file" / "below") == "True"


def test_default_folder(run_python, tmp_path):
    run_python(SCRIPT, SWA_CACHE_DIR="", XDG_CACHE_HOME=tmp_path)
    assert len(list((tmp_path / "swa").iterdir())) == 1
    assert (tmp_path / "swa").stat().st_mode & 0o777 == 0o700


def test_processes_at_once(start_python, tmp_path):
    processes = [start_python(SCRIPT, SWA_CACHE_DIR=tmp_path) for _ in range(3)]
    assert [process.communicate()[0] for process in processes] == ["True\n"] * 3
    assert len(list(tmp_path.iterdir())) == 1


def test_threads_at_once(device):
    q, k, v = make_qkv(device)
    windows = [41, 42] * 3
    with ThreadPoolExecutor(len(windows)) as pool:
        results = list(pool.map(lambda window: swa.attention(q, k, v, window=window), windows))
    for window, out in zip(windows, results, strict=True):
        assert_right(out, q, k, v, window=window)


def test_fork_after_a_call(run_python):
    child = "\nimport os, sys; sys.stdout.flush()\nif os.fork(): sys.exit(os.wait()[1] != 0)\n"
    assert run_python(SCRIPT + child + SCRIPT).split() == ["True", "True"]


def test_few_kernels_serve_all_sizes(device, monkeypatch, tmp_path):
    monkeypatch.setenv("SWA_CACHE_DIR", str(tmp_path))
    for batch in (1, 2, 7):
        for length in (1, 5, 64, 100, 333, 1000, 5000):
            swa.attention(*make_qkv(device, batch=batch, q_len=length, kv_len=length), window=43)
    assert 1 <= len(list(tmp_path.iterdir())) <= (1 if device == "cpu" else 8)


def test_each_option_has_its_own_entry(monkeypatch, tmp_path):
    monkeypatch.setenv("SWA_CACHE_DIR", str(tmp_path))
    q, k, v = make_qkv(dtype=torch.float32, dim=8)
    for scale in (0.1, 0.1 + 1e-12, 0.7):
        assert_right(swa.attention(q, k, v, scale=scale), q, k, v, scale=scale)
    assert len(list(tmp_path.iterdir())) == 3
