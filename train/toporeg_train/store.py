"""A run's files: its result, its checkpoint and its lock."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, Literal, TypeVar

import numpy as np
from filelock import FileLock
from pydantic import Field, ValidationError

from toporeg_train.data import Array
from toporeg_train.errors import InputError, reading
from toporeg_train.settings import Record, Run

FORMAT: Literal[1] = 1

Percent = Annotated[float, Field(ge=0, le=100)]
Kind = TypeVar("Kind", bound=Record)


class Result(Record):
    format: Literal[1] = FORMAT
    run: Run
    classes: list[str]
    image_shape: tuple[int, ...]  # Height, width and channels.
    diverged: bool
    validation_error: Percent | None
    test_error: Percent | None
    seconds: float
    machine: dict[str, str]


class RunFiles:
    """The name ends in a digest of the settings, so other settings never meet these files."""

    def __init__(self, folder: Path, run: Run) -> None:
        self.folder, self.stem = folder, f"{run.method}-{run.split}-{run.digest()}"

    def result(self, *, tested: bool) -> Path:
        return self.folder / ("test" if tested else "validation") / f"{self.stem}.json"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoints" / f"{self.stem}.npz"

    def lock(self) -> FileLock:
        """The system lets go of it when its process dies."""
        self.checkpoint.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.checkpoint.with_suffix(".lock"), blocking=False)


def write_result(path: Path, result: Record) -> None:
    with _whole_or_not_at_all(path) as file:
        file.write(f"{result.model_dump_json(indent=1)}\n".encode())


def read_result(path: Path) -> Result:
    return read_record(path, Result)


def read_record(path: Path, kind: type[Kind]) -> Kind:
    with reading(path, "If it is a damaged result, move it away to have its run made again"):
        content = json.loads(path.read_bytes())
        version = content["format"] if isinstance(content, dict) and "format" in content else None
    _check_format(path, version)
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {first_fault(error)}") from error


def write_checkpoint(path: Path, arrays: Mapping[str, Array]) -> None:
    """NumPy's format has a checksum for each array, and needs no pickle."""
    with _whole_or_not_at_all(path) as file:
        np.savez(file, allow_pickle=False, format=FORMAT, **arrays)


def read_checkpoint(path: Path, advice: str = "") -> dict[str, Array]:
    with reading(path, advice), path.open("rb") as stream:
        arrays = dict(np.lib.npyio.NpzFile(stream, allow_pickle=False))
        version = arrays.pop("format").item()
    _check_format(path, version)
    return arrays


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    given = "" if fault["type"] == "missing" else f", but got {fault['input']!r}"
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].lower()}{given}"


def _check_format(path: Path, version: object) -> None:
    if not isinstance(version, int):
        raise InputError(f"{path} is not a file of `toporeg train`: it names no format")
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, which needs a newer toporeg")


@contextmanager
def _whole_or_not_at_all(path: Path) -> Iterator[BinaryIO]:
    """Only the holder of the run's lock writes, so the draft needs no name of its own."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    with draft.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
