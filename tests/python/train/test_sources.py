import pickle

import numpy as np
import pytest
from digits import digits, mnist_files
from PIL import Image
from scipy.io import savemat
from torchvision import datasets

from toporeg_train.errors import InputError
from toporeg_train.sources import own
from toporeg_train.sources.folder import read_folder
from toporeg_train.sources.npz import read_npz
from toporeg_train.sources.published import read_published

X, Y = digits(60, channels=3)
NAMES = np.array(list("abcdefghij"))
PARTS = {"x_train": X[:40], "y_train": Y[:40], "x_test": X[40:], "y_test": Y[40:]}


@pytest.fixture
def npz(tmp_path):
    def read(side=None, **arrays):
        np.savez(tmp_path / "mine.npz", **arrays)
        return read_npz(tmp_path / "mine.npz", side)

    return read


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        (lambda x: x, lambda y: y),
        (lambda x: x.transpose(0, 3, 1, 2), lambda y: y[:, None].astype(np.uint8)),
        (np.asfortranarray, lambda y: np.eye(10)[y]),
        (lambda x: x.astype(">f8"), lambda y: y * 7.0 - 100),
        (lambda x: x.astype(np.int64), lambda y: NAMES[y]),
        (lambda x: x.astype(np.float16), lambda y: NAMES[y].astype("S")),
    ],
)
def test_every_usual_layout_reads_alike(npz, images, labels):
    data = npz(**{key: (images if "x" in key else labels)(value) for key, value in PARTS.items()})
    for found, wanted in zip([*data.pool, *data.test], PARTS.values(), strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    "keys",
    [
        "x y",
        "X_train Y_train",
        "Xtrain ytrain",
        "trainX trainY",
        "train_images train_labels",
        "data target",
    ],
)
def test_without_a_test_set_a_fifth_is_held_out(npz, keys):
    numbered = np.arange(60)[:, None, None] * np.ones((16, 16))
    data = npz(
        **dict(zip(keys.split(), [numbered, Y], strict=True)), class_names=NAMES.astype(object)
    )
    pool, test = (set(part.images[:, 0, 0, 0]) for part in (data.pool, data.test))
    assert (len(pool), len(test), len(pool | test)) == (48, 12, 60)


def test_given_validation_data_is_used(npz):
    _, validation = npz(**PARTS, x_val=X[:7], y_val=Y[:7]).split(20, seed=0)
    np.testing.assert_array_equal(validation.images, X[:7])


@pytest.mark.parametrize(
    ("given", "side", "wanted"), [(8, None, 32), (100, None, 32), (20, None, 20), (20, 48, 48)]
)
def test_images_are_scaled_when_asked_or_out_of_range(npz, given, side, wanted):
    images, labels = npz(side, x=Y[:, None, None] * np.ones((given, given)), y=Y).pool
    flat = labels[:, None, None, None] * np.ones((wanted, wanted, 1))
    np.testing.assert_allclose(images, flat, rtol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_test": None}, "needs x_train and y_train.*holds x_train, y_train, x_test"),
        ({"x_eval": X, "y_eval": Y}, "has images in x_eval"),
        ({"x_train": 0 * X[:40], "x_test": 0 * X[40:]}, "every pixel of every training image"),
        ({"x_train": X[:40] / 60 - 2}, "x_test reaches 240, but x_train only 2"),
        ({"train_images": X}, "both x_train and train_images"),
        (
            {"x_train": X[:40].reshape(40, -1)},
            r"x_train must be \[count, height, width\].*\[40, 768\]",
        ),
        ({"x_test": X[:0]}, r"x_test must be.*\[0, 16, 16, 3\]"),
        ({"x_test": X[40:, :12]}, r"but x_test of \[12, 16, 3\]"),
        ({"x_test": X[40:] / 255}, "x_train reaches 240, but x_test only 0.94"),
        (
            {"x_test": np.where(Y[40:, None, None, None] == 8, np.nan, X[40:])},
            r"x_test\[0\] holds a NaN",
        ),
        ({"y_train": Y}, r"y_train must hold 40 labels.*\[60\]"),
        ({"y_train": Y[:40] / 2}, r"y_train\[1\] is 0.5"),
        ({"y_train": np.ones((40, 3))}, "not one-hot"),
        ({"y_train": np.zeros(40)}, "needs two classes"),
        ({"y_test": np.full(20, 10)}, "the class '10' is in test, but not in train"),
        ({"y_train": Y[:40].astype(object)}, "mine.npz cannot be read: Object arrays"),
    ],
)
def test_bad_arrays_are_named(npz, changes, message):
    with pytest.raises(InputError, match=message):
        npz(**{key: value for key, value in (PARTS | changes).items() if value is not None})


def test_a_damaged_or_oversized_file_is_named(npz, tmp_path, monkeypatch):
    npz(**PARTS)
    path, content = tmp_path / "mine.npz", (tmp_path / "mine.npz").read_bytes()
    for damaged in b"", content[:-100], content[:5000] + b"?" + content[5001:]:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"mine\.npz cannot be read"):
            read_npz(path, None)
    monkeypatch.setattr(own, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is"):
        npz(**PARTS)


def save(folder, names, image=None, **options):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (image or Image.fromarray(X[0])).save(folder / name, **options)


def upside_down():
    image = Image.fromarray(X[1, ::-1, ::-1])
    image.getexif()[0x0112] = 3
    return image, {"exif": image.getexif()}


@pytest.mark.parametrize(
    "make",
    [
        lambda: (Image.fromarray(X[1]), {}),
        lambda: (Image.fromarray(X[1, ..., 0]).convert("P"), {}),
        lambda: (Image.fromarray(X[1, ..., 0].astype(np.uint16) * 257), {}),
        lambda: (Image.fromarray(np.dstack([0 * X[1], 255 - X[1, ..., 0]])), {}),
        upside_down,
    ],
)
def test_an_image_reads_as_a_viewer_shows_it(tmp_path, make):
    image, options = make()
    save(tmp_path, "Train/a/1.png Train/a/2.jpg Train/b/deep/1.BMP Train/b/2.tif")
    save(tmp_path, "test/b/é1.PNG", image, **options)
    for litter in (
        "Train/.DS_Store",
        "toporeg-table.png",
        "Train/a/._1.png",
        "Train/b/Thumbs.db",
        "README.txt",
    ):
        (tmp_path / litter).write_text("litter")
    data = read_folder(tmp_path, 16)
    assert (data.classes, list(data.pool.labels), list(data.test.labels)) == (
        ["a", "b"],
        [0, 0, 1, 1],
        [1],
    )
    np.testing.assert_array_equal(data.test.images, X[1:2, ..., :1])


def test_train_may_be_a_class_and_colours_stay(tmp_path):
    save(
        tmp_path,
        "train/1.png train/2.png train/3.png bus/1.png bus/2.png",
        Image.new("RGB", (90, 50), "red"),
    )
    data = read_folder(tmp_path, None)
    assert data.classes == ["bus", "train"]
    np.testing.assert_array_equal(data.pool.images, np.full((4, 32, 32, 3), [255, 0, 0]))


def test_parts_may_have_longer_names_but_unknown_ones_are_not_taken_for_classes(tmp_path):
    classes = "a/1.png a/2.png b/1.png b/2.png"
    for part in "one/training_set", "one/Test set", "two/first", "two/second":
        save(tmp_path / part, classes)
    data = read_folder(tmp_path / "one", None)
    assert (data.classes, len(data.pool.labels), len(data.test.labels)) == (["a", "b"], 4, 4)
    with pytest.raises(InputError, match="holds a and b, so it is unclear"):
        read_folder(tmp_path / "two", None)


def test_faint_16_bit_images_keep_their_levels_and_any_name_can_be_stored(tmp_path):
    faint = Image.fromarray(X[1, ..., 0].astype(np.uint16))
    save(tmp_path, "a/1.png a/2.png caf\udce9/1.png caf\udce9/2.png", faint)
    data = read_folder(tmp_path, 16)
    np.testing.assert_allclose(257 * data.pool.images[0], X[1, ..., :1], rtol=1e-6)
    assert data.classes == ["a", r"caf\udce9"]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("train/a/photo.heic", "photo.heic cannot be read"),
        ("train/loose.png", "loose.png has no class"),
        ("train/c/notes.txt", "c holds no images"),
        ("other/a/1.png", "has the folder other beside train"),
    ],
)
def test_nothing_in_a_folder_is_left_out_in_silence(tmp_path, extra, message):
    save(tmp_path, "train/a/1.png train/a/2.png train/b/1.png train/b/2.png")
    (tmp_path / extra).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / extra).write_text("not an image")
    with pytest.raises(InputError, match=message):
        read_folder(tmp_path, None)


@pytest.fixture
def offline(monkeypatch):
    def fail(_):
        raise OSError("no network")

    for kind in datasets.MNIST, datasets.SVHN, datasets.CIFAR10:
        monkeypatch.setattr(kind, "download", fail)


def write_mnist(raw):
    raw.mkdir(parents=True, exist_ok=True)
    for name, content in mnist_files().items():
        (raw / name).write_bytes(content)


def test_mnist_is_downloaded_once_and_a_damaged_file_is_named(tmp_path, monkeypatch):
    raw = tmp_path / "MNIST/raw"
    monkeypatch.setattr(datasets.MNIST, "download", lambda _: write_mnist(raw))
    np.testing.assert_array_equal(
        read_published("MNIST", tmp_path).pool.images, digits(1000, 28).images
    )
    (raw / "t10k-images-idx3-ubyte").write_bytes(mnist_files()["t10k-images-idx3-ubyte"][:-1])
    with pytest.raises(InputError, match="t10k-images-idx3-ubyte cannot be read"):
        read_published("MNIST", tmp_path)


@pytest.mark.usefixtures("offline")
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("MNIST", "train-images-idx3-ubyte"),
        ("SVHN", "train_32x32.mat"),
        ("CIFAR10", "data_batch_1"),
    ],
)
def test_a_file_that_cannot_be_downloaded_is_named(tmp_path, name, file):
    with pytest.raises(InputError, match=f"{file} is missing or damaged.*no network"):
        read_published(name, tmp_path)


@pytest.mark.usefixtures("offline")
def test_svhn_and_cifar10_come_channels_last(tmp_path, monkeypatch):
    images = np.random.default_rng(0).integers(256, size=(10, 32, 32, 3), dtype=np.uint8)
    for name in "train_32x32.mat", "test_32x32.mat":
        savemat(
            tmp_path / name, {"X": images.transpose(1, 2, 3, 0), "y": np.arange(1, 11)[:, None]}
        )
    batch = {"data": images.transpose(0, 3, 1, 2).reshape(10, -1), "labels": [*range(1, 10), 0]}
    folder = tmp_path / datasets.CIFAR10.base_folder
    folder.mkdir()
    for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
        (folder / name).write_bytes(pickle.dumps(batch))
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": list(NAMES)}))

    with pytest.raises(InputError, match="data_batch_1 is missing or damaged"):
        read_published("CIFAR10", tmp_path)  # Only the official pickles are ever opened.
    monkeypatch.setattr(datasets.utils, "check_md5", lambda *_: True)
    for name in "SVHN", "CIFAR10":
        test = read_published(name, tmp_path).test
        np.testing.assert_array_equal(test.images, images)
        assert list(test.labels) == batch["labels"]
