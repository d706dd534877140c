"""Table 1 of Chen, Wang, Feng and Zhang, Mathematics 11(4):1008, 2023."""

# Test error in percent over ten runs, as a mean and a deviation. The paper has two rows for Hofer's
# loss; this is the better one.
_PRESETS = "mnist-250", "svhn-250", "cifar10-500", "cifar10-1k"
_ROWS = {
    "vanilla": [(7.1, 1.0), (30.1, 2.9), (39.4, 1.5), (29.5, 0.8)],
    "jacobian": [(6.2, 0.8), (33.1, 2.8), (39.7, 2.0), (29.8, 1.2)],
    "decov": [(6.5, 1.1), (28.9, 2.2), (38.2, 1.5), (29.0, 0.6)],
    "vr": [(6.1, 0.5), (28.2, 2.4), (38.6, 1.4), (29.3, 0.7)],
    "cw-cr": [(7.0, 0.6), (28.8, 2.9), (39.0, 1.9), (29.1, 0.7)],
    "cw-vr": [(6.2, 0.8), (28.4, 2.5), (38.5, 1.6), (29.0, 0.7)],
    "sub-batches": [(7.1, 0.5), (27.5, 2.6), (38.3, 3.0), (28.9, 0.4)],
    "density": [(5.6, 0.7), (22.5, 2.0), (36.5, 1.2), (28.5, 0.6)],
    "separation": [(4.3, 0.3), (22.9, 1.3), (35.2, 0.6), (27.4, 0.6)],
}

PUBLISHED_ERRORS = {
    preset: {method: row[column] for method, row in _ROWS.items()}
    for column, preset in enumerate(_PRESETS)
}
