"""Images and labels in one of NumPy's `.npz` files."""

import re
from collections.abc import Mapping
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import torch
from torch.nn.functional import interpolate

from toporeg_train.data import Array, Data
from toporeg_train.errors import InputError, reading
from toporeg_train.sources.own import DEFAULT_SIDE, PARTS, assemble, check_size, words_in

KINDS = {
    **dict.fromkeys(["x", "image", "images", "imgs", "data"], "images"),
    **dict.fromkeys(["y", "label", "labels", "target", "targets"], "labels"),
}
KEPT_SIDES = range(16, 65)
MOST_CHANNELS = 16


def read_npz(path: Path, side: int | None) -> Data:
    with reading(path), path.open("rb") as stream:
        check_size(path, sum(entry.file_size for entry in ZipFile(stream).infolist()))
        file = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        keys = _keys(path, file.files)
        arrays = {key: file[key] for pair in keys.values() for key in pair}
        for unused in sorted(file.keys() - arrays.keys()):
            if _may_be_images(file, unused):
                raise InputError(
                    f"{path} has images in {unused}: call it x_test or x_val, or drop it"
                )

    parts = {}
    for part, (images_key, labels_key) in keys.items():
        images = _images(f"{path}: {images_key}", arrays[images_key])
        parts[part] = images, _labels(f"{path}: {labels_key}", arrays[labels_key], len(images))
    _check_alike(path, {keys[part][0]: images for part, (images, _) in parts.items()})
    if side is None and any(size not in KEPT_SIDES for size in parts["train"][0].shape[1:3]):
        side = DEFAULT_SIDE
    if side is not None:
        check_size(path, sum(4 * side**2 * x[:, 0, 0].size for x, _ in parts.values()))
        parts = {part: (_resized(x, side), y) for part, (x, y) in parts.items()}
    return assemble(path, path.name, parts)


def _keys(path: Path, names: list[str]) -> dict[str, tuple[str, str]]:
    """Each part's two keys, which may read x, X_train, train_images and so on."""
    found: dict[str, dict[str, str]] = {"train": {}}
    for name in names:
        words = words_in(re.sub(r"^([xXyY])(?=t|v)", r"\1_", name))
        kinds = [KINDS[word] for word in words if word in KINDS]
        parts = [PARTS[word] for word in words if word in PARTS]
        if len(kinds) == 1 and len(words) == 1 + len(parts):
            first = found.setdefault(parts[0] if parts else "train", {}).setdefault(kinds[0], name)
            if first != name:
                raise InputError(f"{path} has both {first} and {name}; keep one of them")
    if any(len(pair) != 2 for pair in found.values()):
        raise InputError(
            f"{path} needs x_train and y_train, and may have x_test and y_test,"
            f" but it holds {', '.join(names) or 'nothing'}"
        )
    return {part: (pair["images"], pair["labels"]) for part, pair in found.items()}


def _may_be_images(file: Mapping[str, Array], key: str) -> bool:
    try:
        return np.ndim(file[key]) >= 3
    except ValueError:  # An object array, such as notes or file names, which stays unread.
        return False


def _images(title: str, given: Array) -> Array:
    images = given[..., None] if given.ndim == 3 else given
    if images.ndim == 4 and images.shape[1] < images.shape[3]:
        is_channels_first = images.shape[1] <= MOST_CHANNELS
        images = images.transpose(0, 2, 3, 1) if is_channels_first else images
    if images.ndim != 4 or images.shape[3] > MOST_CHANNELS or not images.size:
        raise InputError(
            f"{title} must be [count, height, width], with perhaps an axis of up to"
            f" {MOST_CHANNELS} channels, but has the shape {list(given.shape)}"
        )
    if images.dtype.kind not in "buif":
        raise InputError(f"{title} must hold numbers, but holds {images.dtype}")
    with np.errstate(over="ignore"):
        images = np.ascontiguousarray(images, np.uint8 if images.dtype == np.uint8 else np.float32)
    if len(faulty := np.flatnonzero(~np.isfinite(images).all((1, 2, 3)))):
        raise InputError(f"{title}[{faulty[0]}] holds a NaN or an infinity")
    return images


def _labels(title: str, labels: Array, count: int) -> Array:
    """Whole numbers or text, from a list, a column or one-hot rows."""
    if labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind in "buif":
        if not (np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all()):
            raise InputError(f"{title} has {labels.shape[1]} columns, but its rows are not one-hot")
        labels = labels.argmax(1)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{title} must hold {count} labels, but has the shape {list(labels.shape)}"
        )
    labels = labels.ravel()
    if labels.dtype.kind == "f":
        if len(faulty := np.flatnonzero(~np.isfinite(labels) | (labels != labels.round()))):
            raise InputError(f"{title}[{faulty[0]}] is {labels[faulty[0]]}, which is not a class")
        return labels.astype(np.int64)
    return np.char.decode(labels, "utf-8", "replace") if labels.dtype.kind == "S" else labels


def _check_alike(path: Path, parts: dict[str, Array]) -> None:
    (first_key, first), *others = parts.items()
    for key, images in others:
        if images.shape[1:] != first.shape[1:]:
            raise InputError(
                f"{path}: {first_key} has images of {list(first.shape[1:])},"
                f" but {key} of {list(images.shape[1:])}"
            )
    # Scaling only one part is an easy slip, and would ruin its errors in silence.
    reach = {key: max(float(images.max()), -float(images.min())) for key, images in parts.items()}
    most, least = max(reach, key=reach.__getitem__), min(reach, key=reach.__getitem__)
    if reach[most] > 30 * reach[least]:
        raise InputError(
            f"{path}: {most} reaches {reach[most]:.4g}, but {least} only {reach[least]:.2g};"
            " give them the same scale"
        )


def _resized(images: Array, side: int) -> Array:
    resized = [
        interpolate(some.permute(0, 3, 1, 2).float(), (side, side), mode="bilinear", antialias=True)
        for some in torch.from_numpy(images).split(256)
    ]
    return torch.cat(resized).permute(0, 2, 3, 1).contiguous().numpy()
