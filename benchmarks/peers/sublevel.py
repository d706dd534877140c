"""Other libraries' diagrams of grids and graphs."""

import gudhi
import numpy as np
from gudhi.sklearn.cubical_persistence import CubicalPersistence
from numpy.typing import NDArray
from torch import Tensor

Intervals = NDArray[np.float64]


def gudhi_grid(values: Tensor, connectivity: str = "full") -> Intervals:
    """Values on top cells connect as "full" does, and take GUDHI's fast path in 1-D and 2-D."""
    cells = {"full": "top_dimensional_cells", "axis": "vertices"}[connectivity]
    intervals: Intervals = CubicalPersistence(0, cells).fit_transform([values.numpy()])[0]
    return intervals


def gudhi_graph(values: Tensor, edges: Tensor) -> Intervals:
    heights, ends = values.double().numpy(), edges.numpy()
    tree = gudhi.SimplexTree()
    tree.insert_batch(np.arange(len(heights))[None], heights)
    tree.insert_batch(ends, heights[ends].max(0))
    tree.compute_persistence(persistence_dim_max=tree.dimension() == 0)
    intervals: Intervals = tree.persistence_intervals_in_dimension(0)
    return intervals


def cripser_lifetimes(values: Tensor) -> Tensor:
    """With gradients. It connects as "axis" does."""
    import cripser

    lifetimes: Tensor = cripser.finite_lifetimes(cripser.compute_ph_torch(values, maxdim=0))
    return lifetimes
