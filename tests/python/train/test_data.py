import numpy as np
import pytest
import torch
from digits import digits
from torch.nn.functional import pad

from support import assert_near
from toporeg_train.batches import Feed, epoch_batches
from toporeg_train.data import Data, Examples


def numbered(sizes):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    return Examples(np.arange(len(labels)), labels)


@pytest.mark.parametrize("sizes", [[500] * 10, [1900, 700, 300, 100], [3, 2000, 1]])
@pytest.mark.parametrize("size", [50, 250])
def test_a_split_is_stratified_seeded_and_apart_from_its_validation_data(sizes, size):
    data = Data("", [], numbered(sizes), test=None)
    training, validation = data.split(size, seed=3)
    counts = np.bincount(training.labels, minlength=len(sizes))
    assert counts.min() >= 1
    assert np.abs(counts - size * np.array(sizes) / sum(sizes)).max() < 2
    assert sorted([*training.images, *validation.images]) == list(range(sum(sizes)))
    assert list(data.split(size, seed=3)[0].images) == list(training.images)
    assert set(data.split(size, seed=4)[0].images) != set(training.images)


def test_both_kinds_of_batches_make_epochs_of_the_same_steps():
    labels = torch.arange(250) % 10
    runs, shuffled = (epoch_batches(labels, size, seed=0) for size in (16, None))
    assert (runs.shape, shuffled.shape) == ((31, 128), (31, 32))
    assert (labels[runs].view(31, 8, 16).diff() == 0).all()
    assert set(shuffled.flatten().bincount().tolist()) == {3, 4}


def test_the_feed_standardises_each_channel_even_a_constant_one():
    images = np.random.default_rng(0).normal([5, 1000, 7], [1, 30, 0], (40, 4, 4, 3))
    batch = Feed(Examples(images.astype(np.float32), np.zeros(40, int)))(torch.arange(40))
    assert_near(batch.mean((0, 2, 3)), torch.zeros(3), 1e-5)
    assert_near(batch.std((0, 2, 3), correction=0), torch.tensor([1.0, 1, 0]), 1e-5)


@pytest.mark.parametrize(("padding", "flip"), [(1, False), (0, True), (2, True)])
def test_augmentation_gives_every_crop_and_flip_and_nothing_else(padding, flip, device):
    examples = digits(3, channels=3)
    examples = examples._replace(images=examples.images[:, :12])
    feed = Feed(examples, padding=padding, flip=flip)
    padded, offsets = (
        pad(torch.from_numpy(examples.images[2:]), (0, 0, *[padding] * 4)),
        range(2 * padding + 1),
    )
    crops = [padded[:, y : y + 12, x : x + 16] for y in offsets for x in offsets]
    wanted = feed.standardise(torch.cat(crops + [crop.flip(2) for crop in crops if flip]))
    found = feed.to(device)(torch.full((1000,), 2, device=device)).cpu()
    assert_near(found.unique(dim=0), wanted.unique(dim=0), 1e-6)
