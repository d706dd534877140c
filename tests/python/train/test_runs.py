"""`toporeg train` and `toporeg table`, and the files between them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from digits import digits
from matplotlib.image import imread

from toporeg_train import run, store
from toporeg_train.cli import main
from toporeg_train.sources.npz import read_npz
from toporeg_train.sweep import find_seats

RESULTS = Path(__file__).parents[3] / "results"
SHORT = "train digits.npz --train-size 40 --width 0.5 --epochs 6 --methods separation --device cpu"


@pytest.fixture(autouse=True)
def _in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    torch.set_num_threads(1)
    images, labels = digits(400)
    np.savez("digits.npz", x=images, y=labels)


def toporeg(words):
    main(words.split())


def refusal(words):
    with pytest.raises(SystemExit) as stop:
        toporeg(words)
    return str(stop.value)


def files(pattern, folder="toporeg-runs"):
    return sorted(Path(folder).glob(pattern))


def outcome(folder="toporeg-runs"):
    """All that runs leave behind, but for their times."""
    results = [
        json.loads(path.read_text()) | {"seconds": 0} for path in files("test/*.json", folder)
    ]
    states = [store.read_checkpoint(path) | {"seconds": 0} for path in files("*/*.npz", folder)]
    assert results
    return results, states


def error_of(model):
    images, labels = read_npz(Path("digits.npz"), None).test
    guesses = model(torch.from_numpy(images))[1].argmax(1).numpy()
    return pytest.approx(100 * np.mean(guesses != labels))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_finished_run_is_never_repeated_and_gives_its_model(monkeypatch, capsys):
    toporeg(SHORT + " --epochs 20")
    first, (path,) = capsys.readouterr().out, files("test/*")
    stamps = [file.stat().st_mtime_ns for file in files("*/*.[jn]*")]
    monkeypatch.setattr(run, "make_trainer", None)
    toporeg(SHORT + " --epochs 20")
    assert capsys.readouterr().out == first
    assert [file.stat().st_mtime_ns for file in files("*/*.[jn]*")] == stamps

    model, classes = run.load_model(path)
    with pytest.raises(ValueError, match=r"images of \[16, 16, 1\].*got \[2, 64, 64, 1\]"):
        model(torch.zeros(2, 64, 64, 1))
    assert classes == list("0123456789")
    assert store.read_result(path).test_error == error_of(model)
    assert store.read_result(path).test_error < 35


def test_other_settings_or_data_make_other_runs(capsys):
    toporeg(SHORT + " --epochs 1 --set weight=0.1,0.2 --set weight=0.3,0.1")
    np.savez("digits.npz", x=digits(400).images[:, ::-1], y=digits(400).labels)
    toporeg(SHORT + " --epochs 1 --set weight=0.1")
    assert len(files("test/*")) == 4
    toporeg("table")
    assert len(set(re.findall(r"\(data (\w+), 16 x 16\)", capsys.readouterr().out))) == 2


def test_a_validation_run_sees_no_test_data_and_is_later_tested_without_training(monkeypatch):
    toporeg(SHORT + " --validate")
    monkeypatch.setattr(run, "train_epoch", None)
    toporeg(SHORT)
    tested, validated = map(store.read_result, files("*/*.json"))
    assert validated.test_error is None
    assert tested.model_copy(update={"test_error": None}) == validated != tested


@pytest.mark.parametrize("writes", [0, 2, 6])
def test_a_run_that_dies_in_any_write_resumes_to_the_same_result(writes, monkeypatch):
    words, countdown = SHORT + " --padding 1", iter(range(writes, -1, -1))
    toporeg(words + " --out whole")

    def die_halfway(descriptor):
        if next(countdown) == 0:
            os.ftruncate(descriptor, 100)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(run, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(os, "fsync", die_halfway)
        assert refusal(words) == "130"
    assert not files("test/*.json")
    torch.set_num_threads(2 if writes else 1)
    toporeg(words)
    np.testing.assert_equal(outcome(), outcome("whole"))


def test_killed_workers_let_go_and_torchrun_finishes_their_runs_alike():
    words = SHORT + " --epochs 25 --splits 3"
    Path("eager.py").write_text(
        "from toporeg_train import cli, run\nrun.SECONDS_BETWEEN_CHECKPOINTS = 0\n"
        "if __name__ == '__main__': cli.main()"
    )
    with subprocess.Popen([sys.executable, "eager.py", *words.split(), "--jobs=2"]) as parent:
        wait_until(lambda: len(files("*/*.npz")) >= 2 or parent.poll() is not None)
        parent.kill()
    assert parent.returncode == -signal.SIGKILL
    assert len(files("test/*")) < 3

    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={20_000 + os.getpid() % 10_000}"]
    output = subprocess.check_output([*torchrun, "-m", "toporeg_train", *words.split()], text=True)
    assert sorted(re.findall(r"split (\d): validation", output)) == ["0", "1", "2"]
    toporeg(words + " --out whole")
    np.testing.assert_equal(outcome(), outcome("whole"))


def test_the_last_run_of_a_resumed_sweep_gets_the_threads_of_the_others():
    toporeg(SHORT + " --epochs 1")
    torch.set_num_threads(2)
    toporeg(SHORT + " --epochs 1 --splits 2")
    assert [result["machine"]["device"][-1] for result in outcome()[0]] == ["1", "1"]


def test_a_run_that_another_process_has_is_left_to_it(capsys):
    toporeg(SHORT + " --epochs 1 --validate")
    with store.RunFiles(Path("toporeg-runs"), store.read_result(*files("*/*.json")).run).lock():
        toporeg(SHORT + " --epochs 1")
    assert "is being run by another process" in capsys.readouterr().out
    assert not files("test/*")


def test_workers_are_dealt_over_gpus_and_cores(monkeypatch):
    def seats(*arguments):
        return [(str(seat.device), seat.threads) for seat in find_seats(*arguments)]

    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert seats("cpu", None, 9) == [("cpu", 1)] * 4
    assert seats("cpu", None, 1) == [("cpu", 4)]
    assert seats(None, None, 9) == [("cuda:0", 2), ("cuda:1", 2)]
    assert seats(None, 3, 9) == [("cuda:0", 1), ("cuda:1", 1), ("cuda:0", 1)]
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert seats(None, None, 9) == [("cuda:1", 4)]


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("*/*.npz", lambda content: content[:-50], "cannot be read"),
        ("*/*.npz", lambda content: content[:9000] + b"??" + content[9002:], "cannot be read"),
        ("*/*.json", lambda content: content[:-50], "cannot be read"),
        ("*/*.json", lambda _: b"[]", "names no format"),
        ("*/*.json", lambda content: content.replace(b'"seconds"', b'"s"'), "is damaged"),
        ("*/*.json", lambda content: content.replace(b'"format": 1', b'"format": 2'), "newer"),
    ],
)
def test_a_damaged_file_is_named_and_left_alone(pattern, damage, message):
    toporeg(SHORT + " --epochs 1 --validate")
    (path,) = files(pattern)
    path.write_bytes(damaged := damage(path.read_bytes()))
    again = SHORT + " --epochs 1" + " --validate" * (path.suffix == ".json")
    assert re.search(f"{path}.*{message}", refusal(again))
    assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train mnist250", "mnist250 is no file, no folder and none of mnist-250"),
        ("train mnist-250 --side 32", "--side is for your own images"),
        (SHORT + " --train-size 321", "digits.npz has 320 outside its test set"),
        (SHORT + " --train-size 9", "at least 10"),
        (SHORT + " --train-size 320 --validate", "needs images to spare"),
        (SHORT + " --learning-rate nan", "learning_rate: input should be a finite number"),
        (
            SHORT + " --set length=1",
            "--set length: the options of these methods are channels, sub_batch, weight",
        ),
        (SHORT + " --set channels=2.5", "channels must be a whole number"),
        (SHORT + " --set weight", "then = and values"),
        (SHORT + " --out digits.npz", "digits.npz"),
        ("train . --out runs", "would be read as a class"),
        (SHORT + " --set weight=1e39", "from 0 to 1e30"),
        ("table nowhere", "nowhere/test holds no results"),
    ],
)
def test_bad_arguments_are_named(words, message, capsys):
    assert message in refusal(words) + capsys.readouterr().err


def test_a_run_that_diverges_is_counted_and_not_averaged(capsys):
    toporeg(SHORT + " --epochs 2 --learning-rate 1e30")
    toporeg("table")
    assert re.search(
        r"diverged; lower.*\| +\| 0, and 1 diverged", capsys.readouterr().out, re.DOTALL
    )


def stored_copy(folder, split, error, **changes):
    result = store.read_result(next(RESULTS.glob("test/sub-batches-0-*")))
    protocol = type(result.run.protocol)(**changes.pop("protocol", {}))
    its_run = result.run.model_copy(
        update={"data": "MNIST", "protocol": protocol, "split": split} | changes
    )
    path = store.RunFiles(Path(folder), its_run).result(tested=True)
    store.write_result(path, result.model_copy(update={"run": its_run, "test_error": error}))


def test_the_table_puts_published_figures_beside_the_papers_protocol_only(capsys):
    for folder, split, error in ("a", 0, 6), ("a", 1, 7), ("b", 1, 7), ("b", 2, 9.5):
        stored_copy(folder, split, error)
    stored_copy("b", 0, 11, protocol={"epochs": 40})
    stored_copy("b", 0, 12, data=r"$\mine$.npz")
    toporeg("table a b --picture errors.png")
    lines = re.sub(" +", " ", capsys.readouterr().out).splitlines()
    assert [line for line in lines if "Sub-batches alone" in line] == [
        "| Sub-batches alone | sub_batch=16 | 7.50 ± 1.80 | 3 | 7.1 ± 0.5 |",
        "| Sub-batches alone | sub_batch=16 | 12.00 | 1 |",
        "| Sub-batches alone | sub_batch=16 | 11.00 | 1 |",
    ]
    assert "| Separation loss | | not run | 0 | 4.3 ± 0.3 |" in lines
    assert "Not run: svhn-250, cifar10-500, cifar10-1k" in lines
    assert imread("errors.png").std() > 0


def test_stored_results_open_and_are_found_under_their_names():
    paths = [*RESULTS.glob("test/*.json"), *RESULTS.glob("validation/*.json")]
    assert paths
    for path in paths:
        its_files = store.RunFiles(RESULTS, store.read_result(path).run)
        assert its_files.result(tested=path.parent.name == "test") == path


def test_files_of_format_1_still_give_their_model_and_their_result():
    shutil.copytree(Path(__file__).with_name("format-1"), "toporeg-runs")
    (path,) = files("test/*")
    stored = store.read_result(path)
    assert error_of(run.load_model(path)[0]) == stored.test_error
    path.unlink()
    toporeg(SHORT + " --width 0.06 --epochs 30")
    assert store.read_result(path).model_copy(update={"machine": stored.machine}) == stored
