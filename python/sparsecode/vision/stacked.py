from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from sparsecode._validation import Array, check_count
from sparsecode.estimator.base import RandomState, store_parameters
from sparsecode.vision.descriptors import Descriptor, cut_patches
from sparsecode.vision.encoder import ImageEncoder, inherit_options


class StackedPatches(Descriptor):
    """Patches of another encoder's pooled map: the descriptor that makes a second layer.

    Parameters
    ----------
    encoder : ImageEncoder
        The layer below. Its ``levels`` and ``norm`` are not used.
    cell_size : int
        Its codes are pooled over cells of about this many pixels a side.
    size, step : int
        Of the patches, in cells.
    random_state, n_threads, verbose
        Passed to the encoder.
    """

    uses_color = True

    def __init__(
        self,
        encoder: ImageEncoder,
        cell_size: int = 4,
        size: int = 2,
        step: int = 1,
        *,
        random_state: RandomState = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, images: Any, y: Any = None) -> Self:
        """Fit the layer below."""
        options = {
            "random_state": self.random_state,
            "n_threads": self.n_threads,
            "verbose": self.verbose,
        }
        self.encoder_ = inherit_options(self.encoder, **options).fit(images)
        self.__dict__.pop("_below", None)
        return self

    def describe(self, pixels: Array) -> tuple[Array, Array]:
        if "_below" not in vars(self):
            check_is_fitted(self)
            self._below = self.encoder_._pipeline()
        below = self._below.describer(pixels)
        rows, columns = (
            max(1, side // check_count("cell_size", self.cell_size)) for side in below.shape
        )
        pooled_map = self._below.pooled(below, [(rows, columns)]).mean(axis=0)
        pooled_map = pooled_map.reshape(rows, columns, -1)
        patches, centres = cut_patches(
            pooled_map, check_count("size", self.size), check_count("step", self.step)
        )
        return patches, centres * pixels.shape[:2] / (rows, columns)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_below"}
