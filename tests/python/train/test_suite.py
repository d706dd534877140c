import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock
from scipy import stats

from toporeg_train import cli
from toporeg_train.data import Data, Examples
from toporeg_train.suite import command, tasks
from toporeg_train.suite.fit import shuffled

ROOT = Path(__file__).parents[3]


def blobs(count, seed):
    labels = np.arange(count) % 4
    rows = np.random.RandomState(seed).randn(count, 6) + 2 * np.eye(6)[labels]
    return Examples(rows.astype(np.float32), labels)


@pytest.fixture
def suite(tmp_path, monkeypatch, capsys):
    """Runs the command on one short task, and returns what it printed and what it stored."""
    data = Data("blobs", list("abcd"), blobs(300, 0), blobs(200, 1))
    monkeypatch.setitem(tasks.TASKS, "table", tasks.TASKS["table"]._replace(size=40, steps=12))
    monkeypatch.setattr(command, "read_source", lambda *_: data)
    monkeypatch.setattr(command, "source_digest", lambda _, places: str(places.cifar10))

    def run(*words):
        cli.main(["suite", "--tasks", "table", "--jobs", "1", "--out", str(tmp_path), *words])
        return capsys.readouterr().out, json.loads((tmp_path / "table.json").read_text())["scores"]

    return run


def errors_of(scores, **wanted):
    return np.array([x["error"] for x in scores if wanted.items() <= x["trial"].items()])


def test_rivals_are_tuned_on_other_splits_and_tested_in_pairs(suite):
    printed, scores = suite("--splits", "3")
    splits = [{x["trial"]["split"] for x in scores if x["trial"]["tested"] == t} for t in (0, 1)]
    assert splits == [{1000, 1001}, {0, 1, 2}]
    trials = [x["trial"] for x in scores if x["trial"]["method"] == "contrastive"]
    tried = [errors_of(scores, options=x["options"], tested=False).mean() for x in trials]
    assert tried[-1] == min(tried) < max(tried)

    plain, ours = (errors_of(scores, method=x, tested=True) for x in ("vanilla", "one-line"))
    assert plain.mean() < 40
    low, high = stats.ttest_rel(ours, plain).confidence_interval()
    assert f"{(low + high) / 2:+.2f} ± {(high - low) / 2:.2f}" in printed


def test_it_goes_on_from_what_is_stored(suite):
    _, first = suite("--splits", "2", "--methods", "one-line")
    _, second = suite("--splits", "3", "--methods", "one-line")
    assert (len(first), len(second)) == (4, 6)
    assert second[:4] == first
    with pytest.raises(SystemExit, match="runs on other data"):
        suite("--splits", "3", "--methods", "one-line", "--cifar10", "other.npz")


def test_a_damaged_or_busy_file_is_named_and_left_alone(suite, tmp_path):
    (tmp_path / "table.json").write_text('{"format": 1, "scores": [')
    with pytest.raises(SystemExit, match=r"table\.json cannot be read"):
        suite()
    with FileLock(tmp_path / "table.lock"), pytest.raises(SystemExit, match="another process"):
        suite()
    assert (tmp_path / "table.json").read_text() == '{"format": 1, "scores": ['


def test_the_manuals_table_follows_from_the_stored_runs(tmp_path, capsys):
    shutil.copytree(ROOT / "results/suite", tmp_path, dirs_exist_ok=True)
    cli.main(["suite", "--out", str(tmp_path), "--root", str(tmp_path / "table.json")])
    rows = [x for x in capsys.readouterr().out.splitlines() if "±" in x and x.startswith("|")]
    manual = (ROOT / "docs/results-suite.md").read_text("utf-8").replace("**", "")
    assert len(rows) == len(tasks.TASKS) + 1
    assert all(" ".join(row.split()) in manual for row in rows)


def test_the_command_line_knows_every_task():
    assert tuple(tasks.TASKS) == cli.TASKS


def test_spoilt_splits():
    examples = Examples(np.arange(1000), np.arange(1000) % 10)
    assert (tasks.with_wrong_labels(examples, 3).labels != examples.labels).sum() == 200
    tail = tasks.with_long_tail(examples, 3)
    assert sorted(np.bincount(tail.labels)) == [4, 6, 8, 11, 15, 21, 29, 41, 57, 80]
    assert (tail.images % 10 == tail.labels).all()


def test_every_example_is_seen_once_in_a_pass():
    assert torch.equal(shuffled(50, 4).flatten()[50:100].sort().values, torch.arange(50))
