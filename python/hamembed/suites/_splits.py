"""One seed's dress and shirt images, as every method of a sweep gets them."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from hamembed._arrays import Floats
from hamembed.suites._images import DRESS_AND_SHIRT, load_fashion_mnist, read_classes
from hamembed.suites._protocol import split_rows

Labels = NDArray[np.int64]


def load_split(
    n_components: int, seed: int, *, data_dir: str | None = None, training_pca: bool = False
) -> tuple[Floats, Labels, Labels]:
    """Return the training rows followed by the test rows, and the labels of each.

    With `training_pca`, the components and their scales come from the training images alone.
    """
    if training_pca:
        pixels, y = _pixels(data_dir)
        train, test = split_rows(y, seed)
        images = pixels[np.r_[train, test]] / 255.0
        X = PCA(n_components, svd_solver="full").fit(images[: len(train)]).transform(images)
        return X / X[: len(train)].std(axis=0), y[train], y[test]
    X, y = _components(n_components, data_dir)
    train, test = split_rows(y, seed)
    return X[np.r_[train, test]], y[train], y[test]


@functools.lru_cache(maxsize=1)
def _pixels(data_dir: str) -> tuple[NDArray[np.uint8], Labels]:
    return read_classes(Path(data_dir), DRESS_AND_SHIRT)


@functools.lru_cache(maxsize=32)  # enough for the paper's 25 sizes
def _components(n_components: int, data_dir: str | None) -> tuple[Floats, Labels]:
    return load_fashion_mnist(n_components, data_dir=data_dir)
