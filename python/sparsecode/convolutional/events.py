"""Event detection in one recording: whitened matched filters, and greedy selection among them.

The Lasso proposes shifted atoms. Of those that overlap, the best is selected, all amplitudes are
fitted again, and the rest are tested on the residual, which merges the coefficients of one event.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage, signal, sparse
from scipy.sparse.linalg import spsolve

from sparsecode._validation import Array
from sparsecode.coders import Lasso
from sparsecode.convolutional.batches import Batch
from sparsecode.convolutional.preprocessing import Preprocessor
from sparsecode.convolutional.shapes import size_with_rows, with_rows

_VALUES_PER_SEGMENT = 1 << 20
# The noise is estimated from the residual of the events found before, up to this many times, until
# their number changes by less than this fraction.
_MAX_REFINEMENTS, _MIN_RELATIVE_CHANGE = 5, 0.03
_MAX_SELECTION_ROUNDS, _MAX_LASSO_PASSES = 30, 2
_MAX_FILTER_ORDER = 8
# White noise of this fraction of the variance limits how far whitening amplifies an atom's errors.
_WHITE_FRACTION = 0.02
# An event must have this fraction of its atom's energy at observed samples.
_MIN_OBSERVED_ENERGY = 0.25
# No waveform is exactly its atom. An event must exceed this multiple of the usual misfit of one
# that overlaps it, as a fraction of that event, within these bounds.
_MISFIT_MULTIPLE, _MIN_MISFIT, _MAX_MISFIT = 3, 0.05, 0.5
# The expected number of false events is this fraction of the true ones whose strength is in this
# range of deviations, as more are then just below it, and at least this many.
_FALSE_FRACTION, _FAINT_RANGE, _MIN_FALSE_COUNT = 0.3, (4.5, 8), 0.02
# Two waveforms whose cosine is above this are one event.
_MAX_COHERENCE = 0.5
# No event is this much weaker than the typical loud one.
_MAX_DYNAMIC_RANGE = 30
_NOISE_WINDOW_COUNT = 2000
_MEDIAN_CHI_SQUARE = 0.455


class Events(NamedTuple):
    atoms: Array
    positions: Array
    """Of shape (n_events, n_axes): each atom's first sample."""
    amplitudes: Array

    def select(self, indices: Array) -> Events:
        return Events(*(part[indices] for part in self))


class _Problem(NamedTuple):
    """A signal of shape (n_channels, *size), zero where it is not observed, and the atoms."""

    values: Array
    observed: Array
    atoms: Array

    def build_matrix(self, events: Events) -> sparse.csr_array:
        """Return the observed part of each event's atom, as a row over the flattened signal."""
        taps = np.ravel_multi_index(
            tuple(np.indices(self.atoms.shape[1:])), self.values.shape
        ).ravel()
        columns = (
            np.ravel_multi_index(tuple(events.positions.T), self.values.shape[1:])[:, None] + taps
        )
        entries = (
            self.atoms.reshape(len(self.atoms), -1)[events.atoms] * self.observed.ravel()[columns]
        )
        pointers = len(taps) * np.arange(len(columns) + 1)
        return sparse.csr_array(
            (entries.ravel(), columns.ravel(), pointers), (len(columns), self.values.size)
        )

    def compute_atom_norms(self) -> Array:
        return np.linalg.norm(self.atoms.reshape(len(self.atoms), -1), axis=1)

    def refit(self, events: Events) -> tuple[Events, Array]:
        """Return the events with their least-squares amplitudes, and the residual."""
        matrix = self.build_matrix(events)
        amplitudes = _solve_least_squares(matrix, self.values.ravel())
        residual = self.values - (amplitudes @ matrix).reshape(self.values.shape)
        return events._replace(amplitudes=amplitudes), residual


def detect_events(
    values: Array, observed: Array, atoms: Array, is_positive: bool, n_threads: int | None
) -> Events:
    """Return the events of a (n_channels, *size) signal, including those that overlap its ends."""
    margins = np.subtract(atoms.shape[2:], 1)
    scale = np.abs(values).max() or 1.0
    padding = [(0, 0), *np.column_stack([margins, margins])]
    values, observed = np.pad(values / scale, padding), np.pad(observed, padding)
    parts = []
    for window, interior in _split_segments(values.shape, atoms.shape[-1]):
        problem = _Problem(values[..., window], np.ascontiguousarray(observed[..., window]), atoms)
        events = _detect_in_segment(problem, is_positive, n_threads)
        events.positions[:, -1] += window.start
        starts = events.positions[:, -1]
        parts.append(events.select((interior.start <= starts) & (starts < interior.stop)))
    atom_indices, positions, amplitudes = map(np.concatenate, zip(*parts, strict=True))
    events = Events(atom_indices, positions - margins, scale * amplitudes)
    return events.select(np.lexsort([atom_indices, *positions.T[::-1]]))


def _split_segments(shape: tuple[int, ...], atom_length: int) -> Iterator[tuple[slice, slice]]:
    """Yield slices of the last axis that bound the memory, each with and without its overlap."""
    count = min(-(-int(np.prod(shape)) // _VALUES_PER_SEGMENT), 1 + shape[-1] // (20 * atom_length))
    edges = np.linspace(0, shape[-1], count + 1, dtype=int)
    for start, end in pairwise(edges):
        yield slice(max(0, start - 3 * atom_length), end + 4 * atom_length), slice(start, end)


def _detect_in_segment(problem: _Problem, is_positive: bool, n_threads: int | None) -> Events:
    atom_size = problem.atoms.shape[2:]
    recordings = Preprocessor(atom_size, n_threads).open(
        Batch(problem.values[None], problem.observed[None])
    )
    thresholds = np.full(len(problem.atoms), recordings.suggested_alpha(size_with_rows(atom_size)))
    events = _select_events(problem, thresholds, _MAX_MISFIT, is_positive, n_threads)
    for _ in range(_MAX_REFINEMENTS):
        previous_count = len(events.atoms)
        events, residual = problem.refit(events)
        whitened = _whiten_noise(problem, residual)
        events, residual = whitened.refit(events)
        thresholds = _choose_thresholds(whitened, residual, events)
        misfit = _estimate_misfit(whitened, residual, events)
        events = _select_events(whitened, thresholds, misfit, is_positive, n_threads)
        events = _merge_duplicates(problem, events)
        if abs(len(events.atoms) - previous_count) <= _MIN_RELATIVE_CHANGE * previous_count:
            break
    return problem.refit(events)[0]


def _whiten_noise(problem: _Problem, residual: Array) -> _Problem:
    """Filter signal and atoms by each channel's prediction error filter, which keeps the positions.

    Images, and masks so scattered that little would stay observed, are returned as they are.
    """
    order = min(_MAX_FILTER_ORDER, problem.atoms.shape[-1] // 4)
    if problem.values.ndim > 2:
        return problem
    observed = ndimage.minimum_filter1d(problem.observed, order + 1, origin=order // 2)
    if order == 0 or observed.sum() < 0.7 * problem.observed.sum():
        return problem
    values, atoms = problem.values.copy(), problem.atoms.copy()
    for channel, noise in enumerate(residual):
        magnitudes = np.abs(noise[problem.observed[channel]])
        limit = 5 * np.median(magnitudes) if len(magnitudes) else 0
        if limit > 0:
            taps = _fit_prediction_filter(noise.clip(-limit, limit) / limit, order)
            for rows in (values[channel], atoms[:, channel]):
                rows[...] = signal.lfilter(taps, 1, rows)
    return _Problem(values * observed, observed, atoms)


def _fit_prediction_filter(noise: Array, order: int) -> Array:
    """Return the Yule-Walker filter that makes the noise white, and keeps its variance."""
    covariances = np.array([noise[lag:] @ noise[: len(noise) - lag] for lag in range(order + 1)])
    covariances[0] *= 1 + _WHITE_FRACTION
    taps = np.r_[1, -linalg.solve_toeplitz(covariances[:-1], covariances[1:])]
    return taps * np.sqrt(covariances[0] / (taps @ covariances))


def _choose_thresholds(problem: _Problem, residual: Array, events: Events) -> Array:
    """Return for each unit atom the correlation that noise exceeds acceptably rarely."""
    norms = problem.compute_atom_norms()
    unit = problem.atoms.reshape(len(norms), -1) / np.where(norms > 0, norms, 1)[:, None]
    limits = np.subtract(problem.values.shape[1:], problem.atoms.shape[2:]) + 1
    positions = np.random.default_rng(0).integers(limits, size=(_NOISE_WINDOW_COUNT, len(limits)))
    windows, masks = (
        np.lib.stride_tricks.sliding_window_view(array, problem.atoms.shape[1:])[0][
            *positions.T
        ].reshape(len(positions), -1)
        for array in (residual, problem.observed)
    )
    energies = masks @ np.square(unit.T)
    scores = np.abs(windows @ unit.T) / np.sqrt(energies.clip(_MIN_OBSERVED_ENERGY))
    is_usable = (energies >= _MIN_OBSERVED_ENERGY) & (scores > 0)
    deviations = np.array(
        [
            np.median(column[rows]) / np.sqrt(_MEDIAN_CHI_SQUARE) if rows.any() else 0
            for column, rows in zip(scores.T, is_usable.T, strict=True)
        ]
    )

    # By Rice's formula, Gaussian noise peaks beyond ±z about peak_count·exp(−z²/2) times.
    slopes = np.linalg.norm(
        np.diff(unit.reshape(problem.atoms.shape)).reshape(len(unit), -1), axis=1
    )
    peak_count = problem.observed.mean(axis=0).sum() * slopes.clip(0.05).sum() / np.pi
    strengths = np.abs(events.amplitudes) * norms[events.atoms]
    low, high = np.outer(_FAINT_RANGE, deviations[events.atoms])
    faint_count = np.sum((low < strengths) & (strengths < high))
    faint_count -= peak_count * np.exp(-(_FAINT_RANGE[0] ** 2) / 2)
    false_count = max(_FALSE_FRACTION * faint_count, _MIN_FALSE_COUNT)
    multiple = np.sqrt(2 * np.log(max(peak_count / false_count, 100)))
    # The deviations of a short recording are uncertain.
    multiple *= 1 + min(1, 4 * problem.atoms[0].size / problem.observed.sum().clip(1))
    loud = np.quantile(strengths, 0.9) if len(strengths) else 0
    return np.maximum(multiple * deviations, max(loud / _MAX_DYNAMIC_RANGE, 1e-9))


def _estimate_misfit(problem: _Problem, residual: Array, events: Events) -> float:
    """Return the fraction of an event that its own deviation from the atom could explain."""
    strengths = np.abs(events.amplitudes) * problem.compute_atom_norms()[events.atoms]
    if not strengths.any():
        return _MAX_MISFIT
    is_loud = strengths >= np.quantile(strengths, 0.75)
    excess = np.square(residual)
    for squares, observed in zip(excess, problem.observed, strict=True):
        squares -= np.median(squares[observed]) / _MEDIAN_CHI_SQUARE if observed.any() else 0
    windows = problem._replace(atoms=np.ones_like(problem.atoms)).build_matrix(
        events.select(is_loud)
    )
    ratio = np.median(windows @ excess.ravel() / strengths[is_loud] ** 2)
    return float(np.clip(_MISFIT_MULTIPLE * np.sqrt(max(ratio, 0)), _MIN_MISFIT, _MAX_MISFIT))


def _propose_events(
    problem: _Problem, thresholds: Array, is_positive: bool, n_threads: int | None
) -> Events:
    """Return the support of a Lasso that admits whatever passes the thresholds on its own."""
    atom_size = problem.atoms.shape[2:]
    recordings = Preprocessor(atom_size, n_threads).open(
        Batch(problem.values[None], problem.observed[None])
    )
    # An atom that is partly observed has a smaller norm, and so needs a smaller penalty.
    alphas = 0.8 * thresholds * problem.compute_atom_norms()
    coder = Lasso(alphas, positive=is_positive, max_iter=_MAX_LASSO_PASSES)
    values, indices, *_ = recordings.encode(with_rows(problem.atoms), coder)
    shape = len(problem.atoms), *np.subtract(problem.values.shape[1:], atom_size) + 1
    atoms, *positions = np.unravel_index(indices, shape)
    return Events(atoms, np.column_stack(positions), values)


def _select_events(
    problem: _Problem, thresholds: Array, misfit: float, is_positive: bool, n_threads: int | None
) -> Events:
    candidates = _propose_events(problem, thresholds, is_positive, n_threads)
    matrix, target = problem.build_matrix(candidates), problem.values.ravel()
    norms = np.sqrt(matrix.power(2).sum(axis=1))
    is_usable = (
        norms**2 >= _MIN_OBSERVED_ENERGY * problem.compute_atom_norms()[candidates.atoms] ** 2
    )
    candidates = candidates.select(is_usable)
    matrix = sparse.csr_array(matrix[is_usable] / norms[is_usable, None])
    limits = thresholds[candidates.atoms]

    is_selected, is_tried = np.zeros((2, len(limits)), bool)
    strengths = np.zeros(len(limits))
    for _ in range(_MAX_SELECTION_ROUNDS):
        scores = matrix @ (target - strengths @ matrix)
        scores = scores if is_positive else np.abs(scores)
        mismatch = misfit * _find_overlap_maxima(problem, candidates.positions, np.abs(strengths))
        eligible = np.flatnonzero(~is_tried & (scores > np.hypot(limits, mismatch)))
        if not len(eligible):
            break
        ranks = 1.0 + np.argsort(np.argsort(scores[eligible]))
        added = eligible[
            ranks == _find_overlap_maxima(problem, candidates.positions[eligible], ranks)
        ]
        is_selected[added] = is_tried[added] = True
        strengths[:] = 0
        strengths[is_selected] = _solve_least_squares(matrix[is_selected], target)
        # An event that its later neighbors explain is dropped.
        is_selected &= (strengths if is_positive else np.abs(strengths)) > limits
    return candidates.select(is_selected)


def _merge_duplicates(problem: _Problem, events: Events) -> Events:
    """Drop each event whose waveform nearly coincides with one that matches the signal better.

    Whitening can separate the two, but then only by details in which the event is not its atom.
    """
    matrix = problem.build_matrix(events)
    gram = sparse.coo_array(matrix @ matrix.T)
    norms = np.sqrt(gram.diagonal())
    scores = np.abs(matrix @ problem.values.ravel()) / norms
    is_close = np.abs(gram.data) > _MAX_COHERENCE * norms[gram.row] * norms[gram.col]
    is_duplicate = np.zeros(len(norms), bool)
    is_duplicate[gram.row[is_close & (scores[gram.row] < scores[gram.col])]] = True
    return events.select(~is_duplicate)


def _find_overlap_maxima(problem: _Problem, positions: Array, values: Array) -> Array:
    """Return for each position the largest value among the atoms that overlap one there."""
    grid = np.zeros(problem.values.shape[1:])
    np.maximum.at(grid, tuple(positions.T), values)
    return ndimage.maximum_filter(grid, 2 * np.array(problem.atoms.shape[2:]) - 1)[*positions.T]


def _solve_least_squares(matrix: sparse.csr_array, target: Array) -> Array:
    """Return the coefficients of the rows. A tiny ridge keeps dependent rows finite."""
    if matrix.shape[0] == 0:
        return np.zeros(0)
    gram = matrix @ matrix.T
    return spsolve(gram + sparse.diags_array(1e-12 * gram.diagonal()), matrix @ target)
