"""The demo, the example and the C++ loop, as users run them."""

import gzip
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from digits import digits, mnist_files
from matplotlib.image import imread

import toporeg
from support import run_python
from toporeg_train.cli import main

ROOT = Path(__file__).parents[3]
TRAIN_IMAGES = "train-images-idx3-ubyte.gz"


def errors_in(output):
    return [float(error) for error in re.findall(r"([\d.]+)%", output)]


@pytest.fixture
def mnist(tmp_path):
    for name, content in mnist_files().items():
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content, 1))
    return tmp_path


@pytest.fixture
def cifar10(tmp_path):
    images, labels = digits(1200, side=32, channels=3)
    records = np.column_stack([labels, images.transpose(0, 3, 1, 2).reshape(1200, -1)])
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    for name, batch in zip(names, np.split(records.astype(np.uint8), 6), strict=True):
        batch.tofile(tmp_path / f"{name}.bin")
    return tmp_path


@pytest.fixture(scope="module")
def cpp():
    """Built as a project of its own, against the installed package."""
    build = ROOT / "build/train"
    prefix = f"-DCMAKE_PREFIX_PATH={toporeg.cmake_prefix_path}"
    configure = ["cmake", "--fresh", "-G", "Ninja", "-S", ROOT / "train/cpp", "-B", build, prefix]
    subprocess.run([*configure, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    return lambda program, *arguments: subprocess.run(
        [build / program, *arguments], capture_output=True, text=True
    )


def test_the_demo_learns_and_draws(tmp_path, capsys):
    main(["demo", "--splits", "1", "--steps", "60", "--picture", str(tmp_path / "picture.png")])
    errors = errors_in(capsys.readouterr().out)
    assert len(errors) == 4
    assert max(errors) < 30
    assert imread(tmp_path / "picture.png").std() > 0


@pytest.mark.parametrize("bad", [["--splits", "0"], ["--picture", "no/x.png"], ["--picture", "x"]])
def test_the_demo_refuses_bad_arguments_at_once(bad, capsys):
    with pytest.raises(SystemExit):
        main(["demo", *bad])
    assert f"argument {bad[0]}" in capsys.readouterr().err


def test_a_missing_extra_is_named():
    program = "import sys; sys.modules['tqdm'] = None; from toporeg_train.cli import main; main()"
    assert "needs tqdm; install the extra" in run_python("-c", program, "demo").stderr


@pytest.mark.parametrize("batches", [[], ["--shuffled"]])
def test_the_python_example_learns(mnist, batches):
    errors = errors_in(run_python(ROOT / "examples/mnist.py", mnist, "--epochs=2", *batches).stdout)
    assert len(errors) == 2
    assert max(errors) < 30


def test_the_signature_loss_improves_the_autoencoders_map(tmp_path):
    picture = tmp_path / "maps.png"
    result = run_python(ROOT / "examples/autoencoder.py", "--steps=400", "--picture", picture)
    plain, topological = map(float, re.findall(r"correlate by (\S+)", result.stdout))
    assert topological > plain + 0.3
    assert imread(picture).std() > 0


def test_the_boundary_loss_helps_a_perceptron_with_noisy_labels():
    options = "--steps", 500, "--seeds", 0, "--decays", 0
    result = run_python(ROOT / "examples/boundary.py", *options, OMP_NUM_THREADS="1")
    plain, topological = map(float, re.findall(r"error (\S+)%", result.stdout))
    assert topological < plain - 3


def test_the_cpp_loop_learns_from_packed_and_unpacked_files(mnist, cpp):
    packed = mnist / TRAIN_IMAGES
    packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    (error,) = errors_in(cpp("train_mnist", mnist, "2").stdout)
    assert error < 30


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda packed: packed[:-100], "cut short"),
        (lambda packed: gzip.decompress(packed)[:-1], "header gives the shape [1000, 28, 28]"),
        (lambda packed: b"<html>Not found</html>", "not an IDX file"),
    ],
)
def test_a_damaged_file_is_named(mnist, cpp, damage, message):
    (mnist / TRAIN_IMAGES).write_bytes(damage((mnist / TRAIN_IMAGES).read_bytes()))
    from_cpp, from_python = cpp("train_mnist", mnist), run_python(ROOT / "examples/mnist.py", mnist)
    assert message in from_cpp.stderr
    for result in from_cpp, from_python:
        assert result.returncode == 1
        assert TRAIN_IMAGES in result.stderr
        assert "Traceback" not in result.stderr


def test_the_cpp_loop_trains_a_narrow_cnn13(cifar10, cpp):
    (error,) = errors_in(cpp("train_cifar10", cifar10, "1", "0", "0.0625").stdout)
    assert error < 75


def test_the_cpp_loop_names_bad_cifar10_files_and_arguments(cifar10, cpp):
    assert "WIDTH must be a number" in cpp("train_cifar10", cifar10, "1", "0", "nan").stderr
    (cifar10 / "test_batch.bin").write_bytes(bytes(5000))
    assert "test_batch.bin: is cut short" in cpp("train_cifar10", cifar10).stderr
    (cifar10 / "data_batch_4.bin").unlink()
    assert "data_batch_4.bin: cannot be opened" in cpp("train_cifar10", cifar10).stderr
