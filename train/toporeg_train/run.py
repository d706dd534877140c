"""One run, from its checkpoint if it has one, to its result."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

import toporeg
from toporeg_train import batches
from toporeg_train.data import Data, Examples
from toporeg_train.errors import InputError, reading
from toporeg_train.loop import Schedule, Trainer
from toporeg_train.models import make_network
from toporeg_train.objectives import OBJECTIVES
from toporeg_train.settings import Run
from toporeg_train.store import Result, RunFiles, read_checkpoint, read_result, write_checkpoint

SECONDS_BETWEEN_CHECKPOINTS = 10.0


class Seat(NamedTuple):
    """Where a worker trains, and its line among the progress bars."""

    device: torch.device
    threads: int
    line: int = 0


class Progress(NamedTuple):
    epochs: int
    seconds: float
    threads: int  # They decide how sums are rounded, so a resumed run keeps their number.


def make_trainer(run: Run, training: Examples, classes: int, device: torch.device) -> Trainer:
    protocol = run.protocol
    torch.manual_seed(run.split)
    network = make_network(protocol.network, protocol.width, classes, training.images.shape[-1])
    schedule = Schedule(
        protocol.epochs * (protocol.train_size // batches.SUB_BATCHES),
        protocol.learning_rate,
        protocol.weight_decay,
        protocol.head_weight_decay,
    )
    feed = batches.Feed(training, padding=protocol.padding, flip=protocol.flip)
    objective = OBJECTIVES[run.method](run.options, network.head)
    return Trainer(network, feed, objective, schedule, device)


def train_epoch(trainer: Trainer, run: Run, epoch: int) -> None:
    """Seeded by the split and the epoch alone, so a checkpoint needs no generator's state."""
    seeds = np.random.SeedSequence([run.split, epoch]).generate_state(2).tolist()
    indices = batches.epoch_batches(trainer.feed.labels, trainer.objective.sub_batch_size, seeds[0])
    trainer.train_epoch(indices, epoch * len(indices), seeds[1])


def complete(run: Run, data: Data, checkpoint: Path, seat: Seat, *, tested: bool) -> Result:
    """The last checkpoint stays: it is the model, and lets a validation run be tested later."""
    if seat.device.type == "cuda":
        _prepare_gpu(seat.device)
    torch.set_num_threads(seat.threads)
    training, validation = data.split(run.protocol.train_size, run.split)
    trainer = make_trainer(run, training, len(data.classes), seat.device)
    progress = _resume(trainer, checkpoint) if checkpoint.exists() else Progress(0, 0, seat.threads)
    torch.set_num_threads(progress.threads)
    with tqdm(
        desc=f"{run.method}, split {run.split}",
        total=run.protocol.epochs,
        initial=progress.epochs,
        unit="epoch",
        position=seat.line,
        leave=False,
        disable=None,
    ) as bar:
        while progress.epochs < run.protocol.epochs and trainer.is_finite():
            progress = _train_a_while(trainer, run, progress, bar.update)
            _save(trainer, progress, checkpoint)

    finite = trainer.is_finite()

    def error_on(examples: Examples) -> float | None:
        return trainer.evaluate(examples)[0] if finite and len(examples.labels) else None

    return Result(
        run=run,
        classes=data.classes,
        image_shape=training.images.shape[1:],
        diverged=not finite,
        validation_error=error_on(validation),
        test_error=error_on(data.test) if tested else None,
        seconds=round(progress.seconds, 1),
        machine=describe_machine(seat.device, progress.threads),
    )


def load_model(result_file: str | Path) -> tuple[nn.Module, list[str]]:
    """A finished run's model, and its classes' names.

    The model takes images, shaped and scaled as its data was read, to features and logits.
    """
    result = read_result(Path(result_file))
    path = RunFiles(Path(result_file).absolute().parents[1], result.run).checkpoint
    arrays, protocol, shape = read_checkpoint(path), result.run.protocol, result.image_shape
    network = make_network(protocol.network, protocol.width, len(result.classes), shape[-1])
    standardise = batches.Standardise(shape)
    with reading(path):
        for prefix, module in ("feed.standardise", standardise), ("network", network):
            names = module.state_dict()
            module.load_state_dict({n: torch.from_numpy(arrays[f"{prefix}.{n}"]) for n in names})
    return nn.Sequential(standardise, network).eval(), result.classes


def _prepare_gpu(device: torch.device) -> None:
    torch.cuda.set_device(device)
    torch.backends.cudnn.deterministic = True
    try:
        toporeg.pairwise_distances(torch.zeros(1, 1, device=device))
    except RuntimeError as error:  # Such as a toporeg that was built without nvcc.
        raise InputError(f"{error}\nTo train without the GPU, add --device cpu") from error


def describe_machine(device: torch.device, threads: int) -> dict[str, str]:
    processor = f"CPU, {torch.backends.cpu.get_cpu_capability()}, threads: {threads}"
    return {
        "toporeg": toporeg.__version__,
        "torch": str(torch.__version__),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else processor,
    }


def _train_a_while(
    trainer: Trainer, run: Run, progress: Progress, count_epoch: Callable[[], object]
) -> Progress:
    start = time.perf_counter()
    for epoch in range(progress.epochs, run.protocol.epochs):
        train_epoch(trainer, run, epoch)
        count_epoch()
        if (seconds := time.perf_counter() - start) >= SECONDS_BETWEEN_CHECKPOINTS:
            break
    return progress._replace(epochs=epoch + 1, seconds=progress.seconds + seconds)


def _save(trainer: Trainer, progress: Progress, checkpoint: Path) -> None:
    arrays = {name: tensor.numpy(force=True) for name, tensor in trainer.state().items()}
    write_checkpoint(checkpoint, arrays | {k: np.array(v) for k, v in progress._asdict().items()})


def _resume(trainer: Trainer, checkpoint: Path) -> Progress:
    advice = "Move it away to start its run again"
    arrays = read_checkpoint(checkpoint, advice)
    with reading(checkpoint, advice):
        trainer.restore({name: torch.from_numpy(array) for name, array in arrays.items()})
        return Progress(*(arrays[name].item() for name in Progress._fields))
