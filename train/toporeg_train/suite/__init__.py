"""`toporeg suite`: the loss against its rivals, in the training that people really do."""

from toporeg_train.suite.command import main

__all__ = ["main"]
