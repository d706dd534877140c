"""A folder of images for each class, perhaps under train, validation and test."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from toporeg_train.data import Array, Data
from toporeg_train.errors import InputError, reading
from toporeg_train.sources.own import DEFAULT_SIDE, PARTS, assemble, check_size, words_in

#: Any other file is taken for an image, so that none is left out in silence.
NOT_IMAGES = {".csv", ".db", ".ini", ".json", ".md", ".txt", ".xml", ".xmp", ".yaml"}
SKIPPED = (".", "__MACOSX", "toporeg-")


def read_folder(path: Path, side: int | None) -> Data:
    side = side or DEFAULT_SIDE
    files = {part: _labelled_files(folder) for part, folder in _parts(path).items()}
    check_size(path, 3 * side**2 * sum(map(len, files.values())))
    images = {}
    with ThreadPoolExecutor() as threads:
        for part, labels in files.items():
            pixels = threads.map(partial(_read_image, side=side), labels)
            shown = tqdm(pixels, part, len(labels), leave=False, unit="image", disable=None)
            images[part] = np.stack(list(shown))
    if all((colours == colours[..., :1]).all() for colours in images.values()):
        images = {part: colours[..., :1].copy() for part, colours in images.items()}
    parts = {part: (images[part], np.array(list(files[part].values()))) for part in files}
    return assemble(path, f"{path.resolve().name}/", parts)


def _entries(folder: Path) -> list[Path]:
    """Without what file managers, archivers, notebooks and toporeg itself leave behind."""
    return sorted(
        entry
        for entry in folder.iterdir()
        if not entry.name.startswith(SKIPPED)
        and (entry.is_dir() or entry.suffix.lower() not in NOT_IMAGES)
    )


def _folders(folder: Path) -> list[Path]:
    return [entry for entry in _entries(folder) if entry.is_dir()]


def _parts(path: Path) -> dict[str, Path]:
    folders = _folders(path)
    parts = {PARTS[w]: folder for folder in folders for w in words_in(folder.name) if w in PARTS}
    # "train" may be a class, beside "bus" and "ship".
    if "train" not in parts or (len(parts) < len(folders) and not _folders(parts["train"])):
        return {"train": path}
    if others := [folder.name for folder in folders if folder not in parts.values()]:
        raise InputError(
            f"{path} has the folder {others[0]} beside {parts['train'].name}:"
            " move it away, or name it test or validation"
        )
    return parts


def _labelled_files(folder: Path) -> dict[Path, str]:
    _check_depth(folder)
    labels: dict[Path, str] = {}
    for entry in _entries(folder):
        if not entry.is_dir():
            raise InputError(
                f"{entry} has no class: put each image in a folder named for its class"
            )
        if not (files := _files_under(entry)):
            raise InputError(f"{entry} holds no images")
        labels |= dict.fromkeys(files, entry.name)
    if not labels:
        raise InputError(f"{folder} needs a folder of images for each class, but has none")
    return labels


def _check_depth(folder: Path) -> None:
    inner = [{entry.name for entry in _folders(outer)} for outer in _folders(folder)]
    if inner and len(shared := sorted(set.intersection(*inner))) > 1:
        raise InputError(
            f"every folder in {folder} holds {shared[0]} and {shared[1]}, so it is unclear which"
            " level names the classes; use class/image, or train/class/image and test/class/image"
        )


def _files_under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for entry in _entries(path) for file in _files_under(entry)]


def _read_image(path: Path, side: int) -> Array:
    """As a viewer shows it: upright, and on white where it is transparent."""
    with reading(path), Image.open(path) as file:
        file.draft(None, (4 * side, 4 * side))  # Decodes a large JPEG at a fraction of its size.
        image = ImageOps.exif_transpose(file)
        if image.mode in ("I", "F"):
            raise ValueError("its 32-bit pixels have no fixed range; put such images in an .npz")
        if image.mode.startswith("I;16"):  # In floats, as such images often use few of their bits.
            grey = Image.fromarray(np.asarray(image, np.float32) / 257)
            return np.dstack([np.asarray(grey.resize((side, side), Image.Resampling.BILINEAR))] * 3)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return np.asarray(image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR))
