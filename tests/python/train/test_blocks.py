import copy

import pytest
import torch
from torch import nn

from support import assert_identical, assert_near
from toporeg_train.blocks import PoolingBlock, Repeats
from toporeg_train.models import MNIST_WIDTHS, Cnn13, ConvNet


def outcome(block, forward, images, slopes):
    images = images.clone().requires_grad_()
    output = forward(images)
    (output * slopes).sum().backward()
    return [output, images.grad, *(p.grad for p in block.parameters()), *block.buffers()]


@pytest.mark.parametrize(("height", "width", "channels"), [(2, 2, 1), (3, 3, 128), (7, 10, 5)])
@pytest.mark.parametrize("rows", [[0, 1, 2], [2, 0, 0, 1, 0, 2, 3]])
def test_distinct_images_train_as_the_batch_that_repeats_them(height, width, channels, rows):
    block, rows = PoolingBlock(2, channels), torch.tensor(rows)
    for parameter in block.norm.parameters():
        nn.init.normal_(parameter)  # A negative scale makes the pool take the least input.
    plain = copy.deepcopy(block).double()
    layers = nn.Sequential(plain.convolution, plain.norm, nn.LeakyReLU(0.1), nn.MaxPool2d(2))
    images = torch.randn(rows.max() + 1, 2, height, width)
    images[:, :, :, 4:] = 0  # Ties, as on a digit's background.
    slopes = torch.randn(len(rows), channels, height // 2, width // 2)

    repeats = Repeats(rows.bincount() / len(rows), len(rows))
    found = outcome(block, lambda x: block(x, repeats)[rows], images, slopes)
    assert_near(found, outcome(plain, lambda x: layers(x[rows]), images.double(), slopes), 1e-4)


def test_threads_change_no_bit_of_the_fused_op():
    def normalised(threads):
        torch.set_num_threads(threads)
        return torch.ops.toporeg_train.norm_pool(maps, shares, weight, weight, 1e-5, 0.1)

    maps, shares, weight = torch.randn(50, 9, 9, 6), torch.rand(50) / 25, torch.randn(6)
    assert_identical(normalised(1), normalised(3))


def test_the_fused_op_refuses_tensors_that_do_not_fit():
    with pytest.raises(RuntimeError, match=r"shape \[4\], but got \[3\]"):
        PoolingBlock(1, 2)(torch.randn(4, 1, 4, 4), Repeats(torch.ones(3) / 3, 3))


def test_the_networks_have_the_papers_layers():
    def shapes(network):
        return [tuple(m.weight.shape[:3]) for m in network.modules() if isinstance(m, nn.Conv2d)]

    assert shapes(ConvNet(MNIST_WIDTHS)) == [(8, 1, 3), (32, 8, 3), (64, 32, 3), (128, 64, 3)]
    assert shapes(Cnn13()) == [
        *[(128, 3, 3), (128, 128, 3), (128, 128, 3), (256, 128, 3), (256, 256, 3), (256, 256, 3)],
        *[(512, 256, 3), (256, 512, 1), (128, 256, 1)],
    ]
    assert Cnn13(width=1 / 16).body(torch.randn(2, 3, 32, 32)).shape == (2, 128, 6, 6)
