"""What only a GPU can show. The other files run their `device` tests on it too."""

import pytest
import torch

from support import (
    METRICS,
    apart,
    assert_identical,
    assert_near,
    random_batch,
    run_python,
    value_and_gradient,
)
from toporeg import (
    ChannelSelector,
    TopoSeparationLoss,
    dtm,
    graph_pd0,
    grid_pd0,
    pairwise_distances,
    separation_weights,
    weighted_rips_pd0,
)
from toporeg.functional import boundary_loss, density_loss, separation_loss, signature_loss

pytestmark = pytest.mark.cuda


def check_loss(sizes, width, channels, dtype, device="cuda"):
    batch = random_batch(sizes, width, dtype=dtype)
    for temperature, (features, labels) in (None, apart(*batch)), (1 / 0.15, batch):
        loss = TopoSeparationLoss(channels=channels, temperature=temperature)
        found, wanted = (
            value_and_gradient(loss, x, labels) for x in (features.to(device), features)
        )
        # In float32, rounding may settle a near tie the other way, which moves one edge's gradient.
        assert_near(found[0], wanted[0], 1e-9 if dtype == torch.float64 else 1e-5)
        miss = (found[1].cpu() - wanted[1]).norm() / wanted[1].norm()
        assert miss < (1e-9 if dtype == torch.float64 else 1e-2)


def diagram_loss(points, metric="euclidean"):
    weights = dtm(points, points[::2], 0.3, metric=metric)
    distances = pairwise_distances(points, metric=metric)
    labels = torch.arange(len(points), device=points.device) % 5
    return (
        weighted_rips_pd0(points, weights, metric=metric).lifetimes.square().sum()
        + weighted_rips_pd0(distances, weights, p=2, metric="precomputed").lifetimes.sum()
        + density_loss(points, labels)
        + signature_loss(points, points[:, :1])
        + grid_pd0(points).lifetimes.sum()
        + graph_pd0(points.T, torch.stack([labels, labels.cumsum(0) % len(labels)])).births.sum()
        + boundary_loss(points, keep=2)
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("channels", [None, 10, 37])
@pytest.mark.parametrize("sizes", [[16] * 4, [1, 70, 90], [3, 20, 50, 240]])
def test_every_kernel_of_the_loss(sizes, channels, dtype):
    check_loss(sizes, 50, channels, dtype)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", [(30, 3), (200, 2), (600, 70)])
def test_every_kernel_of_the_diagrams(shape, metric):
    points = torch.randn(shape, dtype=torch.float64)
    assert_near(*(value_and_gradient(diagram_loss, x, metric) for x in (points.cuda(), points)))


@pytest.mark.parametrize("channels", [None, 10])
@pytest.mark.parametrize("sizes", [[16] * 256, [1] * 900, [1500, 1400], [900] + [4] * 60])
def test_large_batches(sizes, channels):
    check_loss(sizes, 64, channels, torch.float64)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(1500, 3), (1300, 45), (40, 150, 13)])
def test_every_kernel_on_large_tiles(shape, dtype):
    points, slopes = torch.randn(shape, dtype=dtype), torch.randn(*shape[:-1], 1, dtype=dtype)

    def total(x):
        values = pairwise_distances(x) / shape[-2] + dtm(x, x, 1)[..., None]
        return (values * slopes.to(x.device)).mean(-1).sum()

    found, wanted = (value_and_gradient(total, x)[1] for x in (points.cuda(), points))
    assert_near(found, wanted, 1e-9 if dtype == torch.float64 else 1e-4)


@pytest.mark.parametrize("shape", [(9, 300), (3, 20_000)])
def test_ties_pick_the_cpus_edges(shape):
    points, weights = torch.randint(12, (*shape, 3)).float(), torch.randint(3, shape).float()
    found = weighted_rips_pd0(points.cuda(), weights.cuda())
    assert_identical([part.cpu() for part in found], list(weighted_rips_pd0(points, weights)))


@pytest.mark.parametrize("shape", [(2000, 2000), (3_000_000,), (100, 110, 120)])
def test_large_grids_pick_the_cpus_killers(shape):
    slope = torch.linspace(-3000, 3000, torch.Size(shape).numel()).view(shape)
    for values in torch.randint(9, shape).float(), slope, torch.randn(shape) - slope:
        found = grid_pd0(values.cuda(), ndim=len(shape))
        assert_identical([part.cpu() for part in found], list(grid_pd0(values, ndim=len(shape))))


def test_weights_in_several_bands():
    points = torch.randn(12_000, 2, dtype=torch.float64)

    def total(x):
        return separation_weights(x, x[:4000], x[4000:], 0.01, 1).sum()

    assert_near(value_and_gradient(total, points.cuda()), value_and_gradient(total, points))


def test_every_gpu_and_not_only_the_current_one():
    for index in range(torch.cuda.device_count()):
        check_loss([5, 6], 20, 10, torch.float64, f"cuda:{index}")


@pytest.mark.parametrize("channels", [None, 10])
@pytest.mark.parametrize("rows", [128, 600])
def test_a_graph_follows_new_labels_features_and_mass(rows, channels):
    topo = TopoSeparationLoss(channels=channels)
    features = torch.randn(rows, 64, device="cuda")
    labels = torch.randint(8, (rows,), device="cuda")
    value_and_gradient(topo, features, labels)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = value_and_gradient(topo, features, labels)
    for classes, mass in (2, 0.2), (100, 0.5), (1, 0.5), (7, 1.0):
        features.normal_()
        labels.random_(classes)
        topo.mass = mass
        graph.replay()
        wanted = value_and_gradient(separation_loss, features, labels, mass=mass, channels=channels)
        assert_identical(replayed, wanted)


def test_nothing_waits_for_the_device_and_all_follows_the_current_stream():
    topo, selector = TopoSeparationLoss(), ChannelSelector(3, 32).cuda()
    source, labels = random_batch([100, 150, 60], 32, "cuda", torch.float32)
    features = source.clone()

    def everything():
        topo.mass = 0.3
        selector.update(features, labels)
        table = selector.select(source[:3])
        return (
            value_and_gradient(topo, features, labels),
            value_and_gradient(separation_loss, features.half(), labels, class_channels=table),
            value_and_gradient(diagram_loss, features),
        )

    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        wanted = everything()
        everything()  # Fills the allocators' caches: a new allocation may wait.
        stream.synchronize()
        features.zero_()
        torch.cuda._sleep(2 * 10**9)
        asleep = stream.record_event()
        features.copy_(source)
        found = everything()
        assert not asleep.query()
    torch.cuda.synchronize()
    assert_identical((found[0], found[2]), (wanted[0], wanted[2]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("y, sub_batch_size=4", "labels must be the same within each run"),
        ("y, class_channels=torch.tensor([[0]])", "labels must index the rows"),
        ("y, class_channels=torch.tensor([[0], [3]])", "must index the channels"),
        ("torch.arange(16000).clamp_min(8000)", "too much work"),
    ],
)
def test_bad_contents_fail_an_assertion(arguments, message):
    result = run_python(
        "-c",
        "import torch, toporeg; y = torch.arange(16000) % 2; z = torch.ones(16000, 3).cuda();"
        f"toporeg.TopoSeparationLoss()(z, {arguments}).item()",
    )
    assert "device-side assert" in result.stderr
    assert message in result.stderr
