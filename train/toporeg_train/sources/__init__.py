"""Readers of data: the paper's three sets, `.npz` files and image folders."""
