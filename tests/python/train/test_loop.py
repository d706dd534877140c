"""The trainer alone. These tests need only NumPy beside PyTorch, so they run on any GPU machine."""

import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

import toporeg
from support import assert_identical, assert_near
from toporeg_train.batches import Feed, epoch_batches
from toporeg_train.data import Examples
from toporeg_train.loop import Schedule, Trainer
from toporeg_train.methods import METHODS
from toporeg_train.models import make_network
from toporeg_train.objectives import OBJECTIVES


def noisy_patterns(count, seed=0):
    labels = np.arange(count) % 4
    patterns = np.random.default_rng(9).normal(size=(4, 4, 4, 2)).repeat(4, 1).repeat(4, 2)
    images = patterns[labels] + np.random.default_rng(seed).normal(size=(count, 16, 16, 2))
    return Examples(images.astype(np.float32), labels)


def make_trainer(method, device, network="small", steps=30, **augmentation):
    torch.manual_seed(0)
    model = make_network(network, 1 / 16 if network == "cnn13" else 1 / 2, classes=4, channels=2)
    objective = OBJECTIVES[method](METHODS[method].options, model.head)
    feed = Feed(noisy_patterns(24), **augmentation)
    return Trainer(model, feed, objective, Schedule(steps, 0.05, 1e-2, 0.3), torch.device(device))


def train(trainer, epochs):
    for epoch in epochs:
        batches = epoch_batches(trainer.feed.labels, trainer.objective.sub_batch_size, epoch)
        trainer.train_epoch(batches, 3 * epoch, seed=epoch)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns(method, device):
    trainer = make_trainer(method, device)
    train(trainer, range(10))
    assert trainer.evaluate(noisy_patterns(200, seed=1))[0] < 10


def test_the_trainer_takes_the_steps_of_a_plain_loop():
    trainer = make_trainer("separation", "cpu", steps=6)
    model, labels = copy.deepcopy(trainer.network).double(), trainer.feed.labels
    images = trainer.feed(torch.arange(24)).double()
    groups = [
        {"params": model.body.parameters()},
        {"params": model.head.parameters(), "weight_decay": 0.3},
    ]
    optimiser = torch.optim.SGD(groups, 0.05, 0.9, weight_decay=1e-2, nesterov=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 6)
    topo = toporeg.TopoSeparationLoss(temperature=1 / 0.15, both_orders=False, reduction="sum")
    selector = toporeg.ChannelSelector(4, 128)
    for epoch in range(2):
        table = selector.select(model.head.weight)
        for rows in epoch_batches(labels, 16, epoch):
            features, logits = model(images[rows])
            selector.update(features, labels[rows])
            penalty = topo(features, labels[rows], sub_batch_size=16, class_channels=table)
            optimiser.zero_grad()
            (cross_entropy(logits, labels[rows]) + 1e-3 * penalty).backward()
            optimiser.step()
            schedule.step()

    train(trainer, range(2))
    assert trainer.merges_repeats
    assert_near(trainer.network.state_dict(), model.state_dict(), 1e-3)


@pytest.mark.parametrize(("method", "network"), [("separation", "cnn13"), ("jacobian", "small")])
def test_the_state_is_all_that_a_new_trainer_needs(method, network, device):
    first, second = (make_trainer(method, device, network, padding=1, flip=True) for _ in range(2))
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        train(first, [0])
        second.restore(first.state())
        train(first, [1, 2])
        train(second, [1, 2])
    assert_identical(second.state(), first.state())
