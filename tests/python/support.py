import os
import subprocess
import sys

import torch


def random_batch(sizes, width, device="cpu", dtype=torch.float64):
    """Shuffled rows of classes with the given sizes."""
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    labels = labels[torch.randperm(len(labels))]
    return torch.randn(len(labels), width, dtype=dtype).to(device), labels.to(device)


def value_and_gradient(function, features, *arguments, **options):
    features = features.detach().requires_grad_()
    value = function(features, *arguments, **options)
    return value.detach(), torch.autograd.grad(value, features)[0]


def assert_identical(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=0, atol=0, equal_nan=True)


def assert_near(found, wanted, tolerance=1e-9):
    torch.testing.assert_close(
        found, wanted, rtol=tolerance, atol=tolerance, check_device=False, check_dtype=False
    )


def run_python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
