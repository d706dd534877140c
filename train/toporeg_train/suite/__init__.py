"""`toporeg suite`: the loss against its rivals, in the training that people really do."""
