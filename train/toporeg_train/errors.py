"""The error that the command prints without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """Something that the user can mend: a file, a folder or a setting."""


@contextmanager
def reading(path: Path, advice: str = "") -> Iterator[None]:
    """Names `path` in any failure to read it. Each decoder has error types of its own."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} cannot be read: {error}{advice and '. '}{advice}") from error
