"""`toporeg boundary`: the boundary regulariser beside its rivals, under nested cross-validation."""

from toporeg_train.boundary.command import main

__all__ = ["main"]
