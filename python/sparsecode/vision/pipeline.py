"""From an image's descriptors to its features: the second half of an encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sparsecode import _core
from sparsecode._validation import Array, as_real_array
from sparsecode.coders import Threshold
from sparsecode.encoding import Dictionary, encode
from sparsecode.io.images import ImageLike
from sparsecode.vision.describing import Describer, Description, fold
from sparsecode.vision.mixture import Mixture, Prepared
from sparsecode.vision.pooling import Grid, assign_cells, pool_cells
from sparsecode.vision.preprocessing import PatchTransformer


@dataclass
class Pipeline:
    """What a fitted `ImageEncoder` does to one image, on one thread."""

    describer: Describer
    handedness: Array | None
    preprocess: Sequence[Any]
    learner: Any
    coder: Any
    levels: Sequence[int]
    how: str
    signs: str
    power: float
    level_weights: Sequence[float] | None
    norm: str | None
    position_weight: float
    mirror: bool

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out the prepared dictionary."""
        return Pipeline, tuple(getattr(self, field.name) for field in fields(self))

    def features(self, image: ImageLike, description: Description | None = None) -> Array:
        return self.joined(self.views(image, description)).ravel()

    def count_features(self) -> int:
        """Return the length of the vectors that `features` returns."""
        if isinstance(self.learner, Mixture):
            cell_width = 2 * self.learner.components_.size
        else:
            cell_width = self._dictionary.shape[0] * (2 if self.signs == "split" else 1)
        view_count = 1 if self.mirror or self.handedness is None else 2
        return view_count * int(np.square(self.levels).sum()) * cell_width

    def views(self, image: ImageLike, description: Description | None = None) -> Array:
        """Return finished (views, cells, values). Mirroring the image swaps two views."""
        description = description or self.describer(image)
        grids = [(side, side) for side in np.atleast_1d(self.levels)]
        views = self.pooled(description, grids)
        if self.mirror and len(views) == 1:
            mirrored = self.pooled(self.describer.mirrored(image, description), grids)
            views = np.concatenate([views, mirrored])
        for cells in views:
            self._normalise(cells)
        return views

    def joined(self, views: Array) -> Array:
        """Return the views that make the features: their mean, or those of the image as it is."""
        if self.mirror:
            return views.mean(axis=-3, keepdims=True)
        return views[..., :1, :, :] if self.handedness is None else views

    def cut(self, views: Array) -> Array:
        """Return the features from the unweighted views of a pyramid that goes on past ours."""
        weights = np.repeat(np.asarray(self.level_weights), np.square(self.levels)).astype(
            np.float32
        )
        return (self.joined(views[:, : len(weights)]) * weights[:, None]).ravel()

    def _normalise(self, cells: Array) -> None:
        if self.norm == "cells":
            cells /= _nonzero(np.sqrt(np.einsum("ij,ij->i", cells, cells)))[:, None]
        if self.level_weights is not None:
            cells *= np.repeat(self.level_weights, np.square(self.levels))[:, None]
        if self.norm in ("l1", "l2"):
            cells /= _nonzero(np.linalg.norm(cells.ravel(), int(self.norm[1])))

    def pooled(self, description: Description, grids: Sequence[Grid]) -> Array:
        """Return (views, cells, values), raised to the power but not normalised.

        Folding gives two views: of the patches that face right, and of those that face left.
        """
        n_views, first_left = 1, len(description.positions)
        if self.handedness is not None and (order := self.describer.mirror_order()) is not None:
            n_views, (description, first_left) = 2, fold(description, self.handedness, order)
        descriptors, positions, shape = description
        for stage in self.preprocess:
            descriptors = apply_stage(stage, descriptors)
        descriptors = with_positions(descriptors, positions / shape, self.position_weight)
        cells, n_cells = assign_cells(positions, shape, grids)
        cells[first_left:] += n_cells
        pooled = self._pool(descriptors, cells, n_views * n_cells).reshape(n_views, n_cells, -1)
        return pooled if self.power == 1 else np.copysign(np.abs(pooled) ** self.power, pooled)

    def _pool(self, descriptors: Array, cells: Array, n_cells: int) -> Array:
        if isinstance(self.learner, Mixture):
            return self.learner.pool(descriptors, self._mixture, cells, n_cells)
        if isinstance(self.coder, Threshold) and self.signs == "split":
            core = self._dictionary._core_for(descriptors)
            pooled = _core.pool_thresholded(
                descriptors, core, self.coder.alpha, cells, n_cells, self.how == "max"
            ).reshape(n_cells, -1)
            if self.how == "mean":
                pooled /= np.bincount(cells.ravel(), minlength=n_cells).clip(1)[:, None]
            return pooled
        codes = encode(descriptors, self._dictionary, self.coder, n_threads=1)
        if self.signs == "split":
            columns = codes.indices + codes.shape[1] * (codes.data < 0)
            codes = csr_array(
                (codes.data, columns, codes.indptr), (len(descriptors), 2 * codes.shape[1])
            )
        if self.signs != "keep":
            np.abs(codes.data, out=codes.data)
        return pool_cells(codes, cells, n_cells, self.how)

    @cached_property
    def _dictionary(self) -> Dictionary:
        learner = self.learner
        atoms = learner.components_ if hasattr(learner, "components_") else learner.cluster_centers_
        return Dictionary(atoms.astype(np.float32))

    @cached_property
    def _mixture(self) -> Prepared:
        return self.learner.prepare()


def apply_stage(stage: Any, descriptors: Array) -> Array:
    """Return a fitted preprocessing stage's output as an array, whatever its ``set_output``."""
    if isinstance(stage, PatchTransformer):
        return stage.apply(descriptors)
    return as_real_array("the output of preprocess", stage.transform(descriptors))


def with_positions(descriptors: Array, places: Array, weight: float) -> Array:
    """Append each descriptor's place, given from 0 to 1, if it has a weight."""
    if not weight:
        return descriptors.astype(np.float32, copy=False)
    return np.hstack([descriptors, weight * (places - 0.5)], dtype=np.float32)


def _nonzero(norms: Any) -> Array:
    return np.where(norms > 0, norms, 1)
