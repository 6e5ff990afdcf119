import copy
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from sparsecode._validation import Array, check_choice, check_flag, check_number
from sparsecode.classifiers.base import ResidualClassifier
from sparsecode.classifiers.lifting import candidate_lifts, has_close_neighbors, is_table, on_sphere
from sparsecode.coders import BasisPursuit, Coder, Lasso
from sparsecode.encoding import solve
from sparsecode.estimator.base import DefaultCoderMixin, store_parameters, with_no_label
from sparsecode.estimator.geometry import distinct_rows
from sparsecode.estimator.selection import first_unless_beaten, stratified_subset

_MOST_LEFT_OUT = 300
_MOST_ATOMS_IN_TRIALS = 3000
_MAX_CALIBRATION_SAMPLES = 1000
_FALSE_REJECTION_RATE = 0.05
_N_CLASS_FOLDS = 5


class SRC(DefaultCoderMixin, ResidualClassifier):
    """Sparse representation classification (Wright, Yang, Ganesh, Sastry and Ma, 2009).

    A sample is coded over all training samples, and goes to the class whose part of the code leaves
    the least residual. All rows are scaled to unit norm.

    Parameters
    ----------
    coder : Coder, optional
        By default, leave-one-out chooses a Lasso, and whether to lift the rows. With ``occlusion``
        the default is ``BasisPursuit()``, and with a numeric ``min_concentration`` it is
        ``Lasso(0.001)``.
    occlusion : bool
        Add one atom for each feature, to take up corrupted pixels. Residuals are then measured
        in the 1-norm, as those errors are.
    min_concentration : float or "auto"
        ``predict`` gives −1 for samples whose `concentration` is below this. "auto" is the
        threshold that accepts 95% of the training samples, each coded over the others.
    n_threads : int, optional

    Attributes
    ----------
    components_ : array of shape (n_samples, n_features)
        The unit training samples, sorted by class.
    atom_classes_ : array of shape (n_samples,)
        Their places in ``classes_``.
    coder_ : Coder
    min_concentration_ : float
        The threshold at the time of the fit.
    lift_ : array of shape (2, n_features), or None
        The centre and scale by which rows are standardised, if they are lifted. They then gain a
        constant feature, as ``components_`` does, so that their unit form keeps their length.
    """

    # The coder for which min_concentration_ was calibrated, if it was.
    _calibrated_coder: Coder | None = None

    def __init__(
        self,
        coder: Coder | None = None,
        occlusion: bool = False,
        *,
        min_concentration: float | Literal["auto"] = 0.0,
        n_threads: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def _default_coder(self) -> Coder:
        return BasisPursuit() if self.occlusion else Lasso(0.001)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the training samples as atoms."""
        samples, numbers = self._training_set(X, y)
        # These options are set for the paper's codes, over the features as they are.
        threshold = self._get_fixed_threshold()
        is_fixed = check_flag("occlusion", self.occlusion) or bool(threshold)
        if self.coder is None and not is_fixed:
            lift, coder = self._choose(samples, numbers, should_reject=threshold is None)
        else:
            lift, coder = None, self._chosen_coder()
        self._keep(samples, numbers, lift, coder)
        self.min_concentration_ = self._calibrate_threshold() if threshold is None else threshold
        self._calibrated_coder = copy.copy(coder) if threshold is None else None
        return self

    def _keep(self, samples: Array, numbers: Array, lift: Array | None, coder: Coder) -> Self:
        self.components_, self.atom_classes_ = on_sphere(samples, lift), numbers
        self.lift_, self.coder_ = lift, coder
        return self

    def _choose(
        self, samples: Array, numbers: Array, *, should_reject: bool
    ) -> tuple[Array | None, Coder]:
        """Return the lift and the coder that best classify samples by the others.

        If ``should_reject``, rejecting a sample of a held-out class also counts as correct.
        """
        rows = distinct_rows(samples)
        rows = rows[stratified_subset(numbers[rows], _MOST_ATOMS_IN_TRIALS)]
        settings = [
            (lift, coder)
            for lift in candidate_lifts(samples)
            for coder in self._candidate_coders(samples, lift)
        ]
        samples, numbers = samples[rows], numbers[rows]
        left_out = stratified_subset(numbers, _MOST_LEFT_OUT)
        left_out = left_out[np.bincount(numbers)[numbers[left_out]] > 1]
        if not len(left_out) or len(np.unique(numbers)) < len(self.classes_):
            return settings[0]
        hits = []
        for lift, coder in settings:
            signals = self._keep(samples, numbers, lift, coder).components_[left_out]
            codes, _ = solve(
                signals, self.components_, coder, None, self.n_threads, excluded=left_out
            )
            hits.append(self._residuals(signals, codes).argmin(axis=1) == numbers[left_out])
            if should_reject and len(self.classes_) > 2:
                threshold = _compute_threshold(_compute_concentrations(codes, numbers))
                hits[-1] = np.append(hits[-1], self._score_as_unknown(left_out) < threshold)
        # The paper's coder is a weaker guess than the neighbours that come first for a table.
        return settings[first_unless_beaten(hits, 1.5 if is_table(samples) else 1)]

    def _score_as_unknown(self, rows: Array) -> Array:
        """Return the concentrations of training samples, each coded without its class's fold."""
        folds = self.atom_classes_ % _N_CLASS_FOLDS
        concentrations = np.empty(len(rows))
        for fold in np.unique(folds[rows]):
            is_atom, is_held_out = folds != fold, folds[rows] == fold
            signals, atoms = self.components_[rows[is_held_out]], self.components_[is_atom]
            codes, _ = solve(signals, atoms, self.coder_, None, self.n_threads)
            concentrations[is_held_out] = _compute_concentrations(
                codes, self.atom_classes_[is_atom]
            )
        return concentrations

    def _candidate_coders(self, samples: Array, lift: Array | None) -> list[Coder]:
        """Return the coders to choose among, the likeliest first."""
        by_few, by_many = Lasso(0.5, 0.01, positive=True), Lasso(0.1, 0.1, positive=True)
        if lift is None:
            return [self._default_coder(), Lasso(0.05), by_many]
        return [by_few, by_many] if has_close_neighbors(samples, lift) else [by_many, by_few]

    def _get_fixed_threshold(self) -> float | None:
        """Return ``min_concentration``, or None if it is "auto"."""
        if isinstance(self.min_concentration, str):
            check_choice("min_concentration", self.min_concentration, ["auto"])
            return None
        return check_number("min_concentration", self.min_concentration, most=1)

    def _get_threshold(self) -> float:
        """Return the threshold for the current parameters, which may differ from the fit's."""
        if (threshold := self._get_fixed_threshold()) is not None:
            return threshold
        check_is_fitted(self)
        if self._calibrated_coder == self.coder_:
            return self.min_concentration_
        return self._calibrate_threshold()

    def _calibrate_threshold(self) -> float:
        """Return a low quantile of the leave-one-out concentrations of the training samples."""
        # A duplicate would code its held-out copy exactly.
        rows = distinct_rows(self.components_)
        labels = self.atom_classes_[rows]
        held_out = np.flatnonzero(np.bincount(labels)[labels] > 1)
        if len(held_out) == 0:
            raise ValueError(
                "min_concentration='auto' needs a class with at least 2 distinct samples, to hold "
                "one out; add samples, or set min_concentration to a number"
            )
        held_out = held_out[stratified_subset(labels[held_out], _MAX_CALIBRATION_SAMPLES)]
        atoms = self.components_[rows]
        codes, _ = solve(
            atoms[held_out],
            atoms,
            self.coder_,
            None,
            self.n_threads,
            excluded=held_out,
            identity_block=self.occlusion,
        )
        return _compute_threshold(_compute_concentrations(codes[:, : len(atoms)], labels))

    def residuals(self, X: ArrayLike) -> Array:
        """Return the norm of each class's residual, as (n_samples, n_classes)."""
        return self._in_batches(self._costs, X)

    def concentration(self, X: ArrayLike) -> Array:
        """Return the concentration index: 1 for a code within one class, 0 for an even one."""
        return self._in_batches(
            lambda signals: _compute_concentrations(self._code(signals)[1], self.atom_classes_), X
        )

    def predict(self, X: ArrayLike) -> Array:
        """Return the class of least residual, or −1 for a rejected sample."""
        least = self._get_threshold()

        def choose(signals: Array) -> Any:
            cleaned, codes = self._code(signals)
            best = self._residuals(cleaned, codes).argmin(axis=1)
            return np.where(_compute_concentrations(codes, self.atom_classes_) < least, -1, best)

        numbers = self._in_batches(choose, X)
        return with_no_label(self.classes_, numbers)

    def _code(self, signals: Array) -> tuple[Array, csr_array]:
        """Return the signals less their occlusions, and their codes over the samples."""
        codes, _ = solve(
            signals,
            self.components_,
            self.coder_,
            None,
            self.n_threads,
            identity_block=self.occlusion,
        )
        count = len(self.components_)
        return (
            (signals - codes[:, count:].toarray(), codes[:, :count])
            if self.occlusion
            else (signals, codes)
        )

    def _costs(self, signals: Array) -> Array:
        return self._residuals(*self._code(signals))

    def _residuals(self, cleaned: Array, codes: csr_array) -> Array:
        if not self.occlusion:
            return np.sqrt(self._squared_residuals(cleaned, codes))
        parts = (codes[:, block] @ self.components_[block] for block in self._blocks())
        return np.transpose([np.abs(cleaned - part).sum(axis=1) for part in parts])


def _compute_concentrations(codes: csr_array, atom_classes: Array) -> Array:
    """Return the sparsity concentration index of each code. ``atom_classes`` is sorted."""
    class_starts = np.unique(atom_classes, return_index=True)[1]
    masses = np.add.reduceat(abs(codes).toarray(), class_starts, axis=1)
    totals, n_classes = masses.sum(axis=1), len(class_starts)
    fractions = masses.max(axis=1) / np.where(totals > 0, totals, 1)
    return ((n_classes * fractions - 1) / max(n_classes - 1, 1)).clip(0, 1)


def _compute_threshold(held_out_concentrations: Array) -> float:
    return float(np.quantile(held_out_concentrations, _FALSE_REJECTION_RATE, method="lower"))
