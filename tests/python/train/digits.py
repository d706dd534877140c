"""scikit-learn's digits, enlarged, as a stand-in for every image set."""

import numpy as np
from sklearn.datasets import load_digits

from toporeg_train.data import Examples


def digits(count=None, side=16, channels=1):
    loaded = load_digits()
    pixels = np.arange(side) * 8 // side
    images = (15 * loaded.images[:count, pixels][:, :, pixels]).astype(np.uint8)
    return Examples(images[..., None].repeat(channels, 3), loaded.target[:count])


def idx(values):
    sizes = b"".join(size.to_bytes(4, "big") for size in values.shape)
    return bytes([0, 0, 8, values.ndim]) + sizes + values.astype(np.uint8).tobytes()


def mnist_files(pool=1000):
    images, labels = digits(side=28)
    return {
        f"{part}-{name}-ubyte": idx(values[rows])
        for part, rows in [("train", slice(pool)), ("t10k", slice(pool, None))]
        for name, values in [("images-idx3", images[..., 0]), ("labels-idx1", labels)]
    }
