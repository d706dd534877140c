import itertools
import os
import subprocess
import sys

import torch


def random_batch(sizes, width, device="cpu", dtype=torch.float64):
    """Shuffled rows of classes with the given sizes."""
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    labels = labels[torch.randperm(len(labels))]
    return torch.randn(len(labels), width, dtype=dtype).to(device), labels.to(device)


def apart(features, labels):
    """Classes that overlap would leave the default separation loss next to no weight."""
    channels = torch.arange(features.shape[1], device=labels.device)
    return features + 4 * ((labels[:, None] + channels) % 3 == 0), labels


METRICS = ["euclidean", "manhattan", "cosine"]
KINDS = ["normal", "tied", "duplicated", "clustered", "badly scaled", "flat"]


def awkward_points(kind, count, width):
    points = torch.randn(count, width, dtype=torch.float64)
    if kind == "tied":
        return (2 * points).round() + 0.5
    if kind == "duplicated":
        return points[torch.randint(count // 4 + 1, (count,))]
    if kind == "clustered":
        return 1e-3 * points + 100 * points[torch.randint(min(count, 7), (count,))]
    if kind == "flat":  # As real features are, and so far from zero that products lose digits.
        return points * 0.8 ** torch.arange(width) @ torch.randn(width, width).double() + 30
    if kind == "badly scaled":
        return points * 10 ** torch.randint(-9, 10, (count, 1)).double()
    return points


CONNECTIVITIES = ["axis", "freudenthal", "full"]


def random_field(kind, shape):
    values = torch.randn(shape, dtype=torch.float64)
    if kind == "tied":
        return values.round()
    if kind in ("smooth", "terraced"):
        from scipy.ndimage import gaussian_filter

        values = torch.from_numpy(gaussian_filter(values.numpy(), 2))
    return (30 * values).round() if kind == "terraced" else values


def grid_edges(shape, connectivity):
    """Each edge twice, from the definition."""
    indices = torch.arange(torch.Size(shape).numel()).view(shape)
    edges = []
    for step in itertools.product([-1, 0, 1], repeat=len(shape)):
        moves = [distance for distance in step if distance]
        allowed = {"axis": len(moves) == 1, "freudenthal": len(set(moves)) == 1, "full": moves}
        if allowed[connectivity]:
            part = {-1: slice(1, None), 0: slice(None), 1: slice(None, -1)}
            ends = [indices[tuple(part[sign * s] for s in step)].flatten() for sign in (1, -1)]
            edges.append(torch.stack(ends))
    return torch.cat(edges, 1)


def plain_distances(a, b, metric):
    """In autograd's own operations."""
    if metric == "cosine":
        a, b = (x / x.norm(dim=-1, keepdim=True) for x in (a, b))
    differences = a[..., :, None, :] - b[..., None, :, :]
    if metric == "cosine":
        return differences.square().sum(-1) / 2
    return differences.norm(1 if metric == "manhattan" else 2, dim=-1)


def scipy_distances(a, b, metric):
    from scipy.spatial.distance import cdist

    return torch.from_numpy(cdist(a, b, "cityblock" if metric == "manhattan" else metric))


def padded_with_nan(values, lengths):
    values = values.clone()
    for cloud, length in enumerate(lengths):
        values[cloud, length:] = torch.nan
    return values


def assert_relative(found, wanted, tolerance=1e-12, floor=0):
    torch.testing.assert_close(found, wanted, rtol=tolerance, atol=floor, check_device=False)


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


def torchrun(processes, *arguments):
    launcher = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    return run_python(*launcher, f"--nproc-per-node={processes}", *arguments, OMP_NUM_THREADS="1")
