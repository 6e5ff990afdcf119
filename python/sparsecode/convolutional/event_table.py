"""The events of several recordings, as one structured array."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from sparsecode._validation import Array, require_finite
from sparsecode.convolutional.artifacts import mask_artifacts
from sparsecode.convolutional.batches import Batch, check_batch, map_batches
from sparsecode.convolutional.events import Events, detect_events
from sparsecode.convolutional.preprocessing import Preprocessor
from sparsecode.convolutional.shapes import find_peak_offsets


def find_events(
    batches: Iterable[Batch], atoms: Array, preprocessor: Preprocessor, is_positive: bool
) -> Array:
    """Return the result of `ConvolutionalLearning.find_events` for batches of one recording."""
    preprocessor = replace(preprocessor, is_robust=True)
    weighted, factors = preprocessor.weight_atoms(atoms.astype(float))

    def detect_in_batch(batch: Batch) -> Events:
        batch = mask_artifacts(
            check_batch(batch.signals, batch.observed, atoms.shape[2:], None),
            preprocessor,
            weighted,
        )
        values = preprocessor.apply(batch)[0]
        require_finite("the observed part of X", values)
        return detect_events(
            values, batch.get_mask()[0], weighted, is_positive, preprocessor.n_threads
        )

    found = map_batches(detect_in_batch, batches)
    coordinates = (np.intp, (2,) if atoms.ndim == 4 else ())
    table = np.zeros(
        sum(len(events.atoms) for events in found),
        [
            ("recording", np.intp),
            ("atom", np.intp),
            ("position", *coordinates),
            ("peak", *coordinates),
            ("amplitude", float),
        ],
    )
    if len(table):
        indices, positions, amplitudes = map(np.concatenate, zip(*found, strict=True))
        table["recording"] = np.repeat(range(len(found)), [len(events.atoms) for events in found])
        table["atom"], table["amplitude"] = indices, amplitudes * factors[indices]
        table["position"] = positions.reshape(table["position"].shape)
        table["peak"] = (positions + find_peak_offsets(weighted)[indices]).reshape(
            table["peak"].shape
        )
    return table
