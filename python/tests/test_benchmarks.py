"""The benchmark counts, checks and reports correctly. No test looks at a time."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch

from benchmarks import decode, models, sweep
from benchmarks.cases import Case, draw_cases, load_cases
from benchmarks.check import check
from benchmarks.peers import ours
from benchmarks.steps import Step, draw_steps

ROOT = Path(__file__).parents[2]
SMALL = {"batch": 2, "q_heads": 4, "kv_heads": 2, "dim": 64, "q_len": 70, "kv_len": 90}


@pytest.mark.parametrize("right", [0, 5, None])
@pytest.mark.parametrize(("window", "sinks"), [(0, 0), (9, 0), (9, 4), (200, 4), (9, 200)])
@pytest.mark.parametrize("q_len", [1, 70, 120])
def test_work_follows_the_mask(q_len, window, sinks, right):
    case = Case("", **SMALL | {"q_len": q_len}, window=window, sinks=sinks, right=right)
    mask = case.sees(torch.arange(q_len)[:, None], torch.arange(90)).expand(q_len, 90)
    assert case.flops == 2 * 4 * 2 * 2 * 64 * mask.sum()
    assert case.bytes == 2 * 2 * 2 * 64 * (4 * q_len + 2 * mask.any(0).sum())


@pytest.mark.parametrize(
    "fault", [{"window": 21}, {"sinks": 0}, {"sink_logits": False}, {"anchors": 0}]
)
def test_check_rejects_another_mask(fault):
    case = Case("", **SMALL, window=20, sinks=2, sink_logits=True, anchors=3)
    inputs = case.make_inputs("cpu")
    out = ours(case, "cpu").call(inputs)
    check(case, inputs, out)
    with pytest.raises(ArithmeticError, match="rows are wrong"):
        check(replace(case, **fault), inputs, out)


def test_cases():
    assert load_cases(ROOT / "benchmarks" / "workloads.json", Case)[0].name == "streaming-w1024-s4"
    assert draw_cases(20, 1) == draw_cases(20, 1) != draw_cases(20, 2)


def run_benchmark(cases, folder, *arguments, module="benchmarks"):
    (folder / "cases.json").write_text(json.dumps(cases))
    command = [sys.executable, "-m", module, "--cases", folder / "cases.json", *arguments]
    return subprocess.run(
        [*command, "--device=cpu", "--out", folder], cwd=ROOT, capture_output=True, text=True
    )


def test_whole_run(tmp_path):
    name = "a|b <i> $^$"
    result = run_benchmark([{"name": name, **SMALL, "window": 20, "sink_logits": True}], tmp_path)
    assert result.returncode == 0, result.stderr
    report = json.loads((tmp_path / "results.json").read_text())
    timings = report["rows"][0]["timings"]
    assert (timings["swa"]["note"], timings["SDPA"]["note"]) == (None, "without the sink logits")
    assert "first_call_from_disk_ms" in report["latency"]
    assert r"| a\|b \<i\> \$^\$ |" in (tmp_path / "table.md").read_text()
    assert ElementTree.parse(tmp_path / "chart.svg").getroot().tag.endswith("svg")


def test_training(tmp_path):
    trained = {"name": "trained", **SMALL, "window": 20, "train": True}
    result = run_benchmark(
        [trained, {"name": "other", **SMALL}], tmp_path, "--train", "--no-latency"
    )
    assert result.returncode == 0, result.stderr
    (row,) = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert row["flops"] == 3.5 * Case(**trained).flops
    assert [timing["microseconds"] is None for timing in row["timings"].values()] == [False] * 2


@pytest.mark.parametrize("task", models.TASKS)
def test_models(task, capsys):
    sizes = {"hidden_size": 64, "intermediate_size": 64, "vocab_size": 64, "head_dim": 64}
    model = models.make_model("gpt_oss", "cpu", num_hidden_layers=2, **sizes)
    step = models.TASKS[task][0](model, torch.randint(64, (1, 20)))
    running = models.warm_up(model, step, ["swa", "sdpa", "eager"])
    assert "gpt_oss, sdpa: " in capsys.readouterr().err
    assert list(models.time_steps(model, step, running, 1)) == ["swa", "eager"]


STEP = SMALL | {"q_len": 7, "kv_len": 96, "window": 20, "sinks": 2}


def test_steps():
    assert draw_steps(10, 1) == draw_steps(10, 1) != draw_steps(10, 2)
    step = Step("", **STEP, kv_type="f8E5M2", shortest=30)
    assert len(set(step.lengths)) == step.batch
    assert step.bytes == 2 * 2 * 64 * (2 * 4 * 7 + 2 * (20 + 2 + 6))


@pytest.mark.parametrize("fault", [{"tree": False}, {"shortest": 0}, {"window": 21}])
def test_check_rejects_another_step(fault):
    step = Step("", **STEP, tree=True, shortest=30, page_size=16)
    inputs, contender = step.make_inputs("cpu"), decode.ours(step, "cpu")
    out = contender.call(contender.prepare(inputs))
    check(step, inputs, out)
    with pytest.raises(ArithmeticError, match="rows are wrong"):
        check(replace(step, **fault), inputs, out)


def test_decoding(tmp_path):
    steps = {"decode": [{"name": "step", **STEP, "tree": True}]}
    result = run_benchmark(steps, tmp_path, module="benchmarks.decode")
    assert result.returncode == 0, result.stderr
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert [row["case"]["name"] for row in rows] == ["step", "step, pages of 16"]
    assert rows[0]["timings"]["SDPA"]["note"] == "without the tree"
    assert "GB/s" in result.stdout


def test_bad_case(tmp_path):
    result = run_benchmark([{"name": "x", **SMALL, "window": -1}], tmp_path)
    assert result.returncode != 0
    assert "case 0: 'window' is -1; expected at least 0" in result.stderr
    assert not (tmp_path / "results.json").exists()


def test_a_sweep_lists_its_largest_drop_first():
    rates = [(8, 100.0), (16, 75.0), (24, 150.0), (32, 75.0)]
    assert sweep.find_drops(rates) == [(0.5, 24, 32), (0.25, 8, 16), (-1.0, 16, 24)]
