"""Spreads runs over cores, GPUs and, under torchrun, machines. Runs never talk to each other."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

import torch
from filelock import Timeout
from tqdm import tqdm

from toporeg_train.data import Data
from toporeg_train.errors import InputError
from toporeg_train.run import Seat, complete
from toporeg_train.settings import Run
from toporeg_train.store import Result, RunFiles, read_result, write_result


class Outcome(NamedTuple):
    run: Run
    result: Result | None  # None while another process has the run.


class Sweep(NamedTuple):
    data: Data
    folder: Path
    tested: bool

    def outcomes(
        self, runs: Sequence[Run], device: str | None, jobs: int | None
    ) -> Iterator[Outcome]:
        """This process's share of `runs`: first the finished ones, then the rest as they end."""
        rank, ranks = _from_torchrun("RANK", 0), _from_torchrun("WORLD_SIZE", 1)
        share = sorted(runs, key=lambda run: run.method)[rank::ranks]  # Some of every method.
        waiting = []
        for run in sorted(share, key=lambda run: run.split):
            if result := self._stored(run):
                yield Outcome(run, result)
            else:
                waiting.append(run)
        # Threads decide rounding, so their number must not depend on how many runs are left.
        seats = find_seats(device, jobs, len(share))[: len(waiting)]
        if len(seats) > 1:
            yield from self._in_workers(waiting, seats)
        else:
            yield from (self.finish(run, seats[0]) for run in waiting)

    def finish(self, run: Run, seat: Seat) -> Outcome:
        files = RunFiles(self.folder, run)
        try:
            with files.lock():
                result = self._stored(run)
                if result is None:
                    result = complete(run, self.data, files.checkpoint, seat, tested=self.tested)
                    write_result(files.result(tested=self.tested), result)
        except Timeout:
            return Outcome(run, None)
        except torch.OutOfMemoryError as error:
            raise InputError(f"{seat.device} is out of memory; lower --jobs or --side") from error
        return Outcome(run, result)

    def _stored(self, run: Run) -> Result | None:
        path = RunFiles(self.folder, run).result(tested=self.tested)
        return read_result(path) if path.exists() else None

    def _in_workers(self, runs: Sequence[Run], seats: Sequence[Seat]) -> Iterator[Outcome]:
        context = multiprocessing.get_context("spawn")  # Neither CUDA nor OpenMP survives a fork.
        vacant = context.Queue()
        for seat in seats:
            vacant.put((self, seat))
        vacant.cancel_join_thread()
        with ProcessPoolExecutor(len(seats), context, _sit_down, (vacant, context.RLock())) as pool:
            try:
                for future in as_completed([pool.submit(_work, run) for run in runs]):
                    yield future.result()
            except BrokenProcessPool as error:
                raise InputError(
                    "a worker was killed, perhaps for lack of memory;"
                    " repeat the command to go on, with fewer --jobs if need be"
                ) from error
            finally:  # Or an error or Ctrl-C would wait for every run.
                for worker in multiprocessing.active_children():
                    worker.terminate()


def find_seats(device: str | None, jobs: int | None, runs: int) -> list[Seat]:
    """By default a worker for each GPU or each core, but just one in a process of torchrun."""
    gpus = torch.cuda.device_count() if device != "cpu" and torch.cuda.is_available() else 0
    neighbours, place = _from_torchrun("LOCAL_WORLD_SIZE", 1), _from_torchrun("LOCAL_RANK", 0)
    cores = torch.get_num_threads()  # Follows OMP_NUM_THREADS, which torchrun sets.
    count = min(runs, jobs or (1 if neighbours > 1 else gpus or cores))
    return [
        Seat(
            torch.device("cuda", line % gpus) if gpus else torch.device("cpu"),
            max(1, cores // count),
            line,
        )
        for line in range(place * count, (place + 1) * count)
    ]


def _from_torchrun(name: str, default: int) -> int:
    return int(os.environ.get(name, default))


_place: tuple[Sweep, Seat]


def _sit_down(vacant: "multiprocessing.Queue[tuple[Sweep, Seat]]", terminal: Any) -> None:
    global _place
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent sees to Ctrl-C.
    Thread(target=_die_with_parent, daemon=True).start()
    tqdm.set_lock(terminal)
    _place = vacant.get()


def _die_with_parent() -> None:
    """An orphan would keep its run locked."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(run: Run) -> Outcome:
    sweep, seat = _place
    return sweep.finish(run, seat)
