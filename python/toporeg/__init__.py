"""Topological regularisers and differentiable 0-dimensional persistence for PyTorch."""

from importlib.metadata import version

from toporeg import _native, bounds, functional, plot
from toporeg.boundary import TopoBoundaryLoss
from toporeg.bounds import separation_rate
from toporeg.channels import ChannelSelector
from toporeg.diagram import Diagram, graph_pd0, grid_pd0, rips_pd0, weighted_rips_pd0
from toporeg.distances import dtm, pairwise_distances
from toporeg.features import WithFeatures
from toporeg.functional import SeparationTerms, separation_weights
from toporeg.losses import TopoDensityLoss, TopoSignatureLoss
from toporeg.sampler import SubBatchSampler
from toporeg.separation import TopoSeparationLoss

__version__ = version("toporeg")

#: Add this to CMAKE_PREFIX_PATH for `find_package(toporeg)`.
cmake_prefix_path = str(_native.PACKAGE)

__all__ = [
    "ChannelSelector",
    "Diagram",
    "SeparationTerms",
    "SubBatchSampler",
    "TopoBoundaryLoss",
    "TopoDensityLoss",
    "TopoSeparationLoss",
    "TopoSignatureLoss",
    "WithFeatures",
    "bounds",
    "cmake_prefix_path",
    "dtm",
    "functional",
    "graph_pd0",
    "grid_pd0",
    "pairwise_distances",
    "plot",
    "rips_pd0",
    "separation_rate",
    "separation_weights",
    "weighted_rips_pd0",
]
