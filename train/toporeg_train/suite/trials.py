"""Which trainings a task needs, and the file of those that are done."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean
from typing import Literal

from toporeg_train.errors import InputError
from toporeg_train.methods import METHODS, SUITE_CANDIDATES
from toporeg_train.settings import Record
from toporeg_train.store import FORMAT, Percent, read_record, write_result

FIRST_TUNING_SPLIT = 1000  # Apart from those that are tested.


class Trial(Record):
    method: str
    options: dict[str, float]
    split: int
    tested: bool  # Or else validated.


class Score(Record):
    trial: Trial
    error: Percent
    seconds: float
    machine: dict[str, str]


class Scores(Record):
    format: Literal[1] = FORMAT
    data_digest: str
    scores: list[Score]


class Ledger:
    """One task's file. Each method is tested with its options of least validation error."""

    def __init__(self, path: Path, tuning_splits: int) -> None:
        self.path = path
        self.tuning_splits = range(FIRST_TUNING_SPLIT, FIRST_TUNING_SPLIT + tuning_splits)
        stored = read_record(path, Scores) if path.exists() else Scores(data_digest="", scores=[])
        self.data_digest, self.scores = stored.data_digest, stored.scores

    def require_data(self, digest: str) -> None:
        if self.scores and digest != self.data_digest:
            raise InputError(f"{self.path} holds runs on other data; choose another --out")
        self.data_digest = digest

    def add(self, score: Score) -> None:
        self.scores.append(score)
        write_result(self.path, Scores(data_digest=self.data_digest, scores=self.scores))

    def missing(self, trials: Iterable[Trial]) -> list[Trial]:
        done = [score.trial for score in self.scores]
        return [trial for trial in trials if trial not in done]

    def errors(self, trials: Sequence[Trial]) -> list[float]:
        return [next(s.error for s in self.scores if s.trial == trial) for trial in trials]

    def tuning(self, method: str) -> list[Trial]:
        every = _candidates(method)
        return [t for x in every for t in self._validation(method, x)] if len(every) > 1 else []

    def chosen(self, method: str) -> dict[str, float]:
        """Once `tuning` is done."""
        every = _candidates(method)
        if len(every) == 1:
            return every[0]
        return min(every, key=lambda x: mean(self.errors(self._validation(method, x))))

    def tests(self, method: str, splits: int) -> list[Trial]:
        options = self.chosen(method)
        return [Trial(method=method, options=options, split=x, tested=True) for x in range(splits)]

    def _validation(self, method: str, options: dict[str, float]) -> list[Trial]:
        return [
            Trial(method=method, options=options, split=split, tested=False)
            for split in self.tuning_splits
        ]


def _candidates(method: str) -> list[dict[str, float]]:
    return [METHODS[method].options | changes for changes in SUITE_CANDIDATES[method]]
