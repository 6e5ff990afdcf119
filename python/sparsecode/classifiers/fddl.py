from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from tqdm.auto import trange

from sparsecode import _core
from sparsecode._validation import Array, check_choice, check_count, check_number, thread_count
from sparsecode.classifiers.base import ResidualClassifier
from sparsecode.classifiers.lifting import candidate_lifts, has_close_neighbors, is_table, on_sphere
from sparsecode.coders import Lasso
from sparsecode.encoding import encode
from sparsecode.estimator.base import RandomState, draw_seed, store_parameters
from sparsecode.estimator.geometry import distinct_rows
from sparsecode.estimator.selection import first_unless_beaten, left_out_folds, stratified_subset
from sparsecode.learners import DictionaryLearning
from sparsecode.parallel.lapack import multiply_matrices, solve_triangular
from sparsecode.parallel.threads import run_interruptibly

_MOST_ATOMS_A_CLASS = 50
_N_FOLDS = 5
_MOST_SAMPLES_IN_TRIALS = 3000
_ENOUGH_LEFT_OUT = 300


class Rule(NamedTuple):
    """How a sample is classified, once the atoms are learnt."""

    classifier: str
    predict_alpha: float
    mean_weight: float


# The first is the paper's, for faces.
_RULES = (
    Rule("global", 0.001, 0.05),
    Rule("global", 0.05, 0.05),
    Rule("local", 0.001, 0.05),
    Rule("local", 0.05, 0.001),
    Rule("local", 0.05, 0.05),
)
# From nearly the nearest atom to a fit by many.
_RULES_IF_LIFTED = (Rule("global", 0.5, 0.0), Rule("local", 0.05, 0.001), Rule("local", 0.05, 0.05))
# Lifted rows are all alike, and under a light penalty each atom would blur with its neighbours.
_ALPHA, _ALPHA_IF_LIFTED = 0.005, 0.5


class FDDL(ResidualClassifier):
    """Fisher discrimination dictionary learning (Yang, Zhang, Feng and Zhang, 2011).

    Each class has a block of atoms, and all rows are scaled to unit norm. A sample costs half of:
    its squared error over all atoms, that over its own block, and the squared norm of what each
    other block adds. To that come ``alpha``·‖C‖₁ and
    ½·``fisher``·(tr S_within − tr S_between + ‖C‖²).

    Cross-validation chooses whichever of ``classifier``, ``predict_alpha`` and ``mean_weight`` are
    not given. If none of them is, nor ``alpha``, it also chooses whether to lift the rows.

    Parameters
    ----------
    n_atoms_per_class : int, optional
        By default as many as the class has samples, up to 50.
    alpha : float, optional
        By default 0.005, or 0.5 for lifted rows.
    fisher : float
    classifier : {"global", "local"}, optional
        Code over all atoms, and take the least ‖x − cᵢDᵢ‖² + w·‖c − meanᵢ‖². Or code over each
        block with that attraction to its mean, and take the least objective, which suits large
        classes.
    predict_alpha : float, optional
        The Lasso's penalty when classifying.
    mean_weight : float, optional
        w.
    n_iter : int
    tol : float
        Stop once the objective falls by less than this fraction.
    random_state : int, optional
    n_threads : int, optional
    verbose : bool

    Attributes
    ----------
    components_ : array of shape (n_atoms, n_features)
    atom_classes_ : array of shape (n_atoms,)
    mean_codes_ : array of shape (n_classes, n_atoms)
    history_ : array of shape ``(n_iter_,)``
    classifier_ : str
    alpha_, predict_alpha_, mean_weight_ : float
    lift_ : array of shape (2, n_features), or None
        As in `SRC`.
    """

    def __init__(
        self,
        n_atoms_per_class: int | None = None,
        *,
        alpha: float | None = None,
        fisher: float = 0.005,
        classifier: str | None = None,
        predict_alpha: float | None = None,
        mean_weight: float | None = None,
        n_iter: int = 15,
        tol: float = 1e-3,
        random_state: RandomState = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the atoms, and each class's mean code."""
        check_number("fisher", self.fisher)
        n_iter, seed = check_count("n_iter", self.n_iter), draw_seed(self.random_state)
        samples, numbers = self._training_set(X, y)
        lift, rule = self._choose(samples, numbers, seed)
        self.classifier_, self.predict_alpha_, self.mean_weight_ = rule
        self._learn(samples, numbers, lift, n_iter, seed, self.verbose)
        return self

    def _given(self) -> dict[str, Any]:
        """Return the parts of the rule that are not left to cross-validation."""
        given = {name: value for name in Rule._fields if (value := getattr(self, name)) is not None}
        return {
            name: check_choice(name, value, ["global", "local"])
            if name == "classifier"
            else check_number(name, value)
            for name, value in given.items()
        }

    def _choose(self, samples: Array, numbers: Array, seed: int) -> tuple[Array | None, Rule]:
        """Return the lift and the rule that best classify left-out samples."""
        lifts = [None] if self._given() or self.alpha is not None else candidate_lifts(samples)
        trials = [(lift, self._candidate_rules(samples, lift)) for lift in lifts]
        settings = [(lift, rule) for lift, rules in trials for rule in rules]
        rows = distinct_rows(samples)
        rows = rows[stratified_subset(numbers[rows], _MOST_SAMPLES_IN_TRIALS)]
        samples, numbers = samples[rows], numbers[rows]
        if len(settings) == 1 or len(np.unique(numbers)) < len(self.classes_):
            return settings[0]

        # With many features the atoms stay near their start, and one iteration ranks the rules.
        n_iter = self.n_iter if is_table(samples) else 1
        hits = np.zeros((len(settings), 0), bool)
        for fold in left_out_folds(numbers, _N_FOLDS):
            predictions = []
            for lift, rules in trials:
                self._learn(samples[~fold], numbers[~fold], lift, n_iter, seed, False)
                signals = on_sphere(samples[fold], lift)
                predictions += [self._costs_by(rule, signals).argmin(axis=1) for rule in rules]
            hits = np.hstack([hits, np.equal(predictions, numbers[fold])])
            if hits.shape[1] >= _ENOUGH_LEFT_OUT:
                break
        return settings[first_unless_beaten(hits)]

    def _candidate_rules(self, samples: Array, lift: Array | None) -> tuple[Rule, ...]:
        """Return the rules to choose among, the likeliest first."""
        if lift is None:
            return tuple(dict.fromkeys(rule._replace(**self._given()) for rule in _RULES))
        return _RULES_IF_LIFTED if has_close_neighbors(samples, lift) else _RULES_IF_LIFTED[::-1]

    def _learn(
        self,
        samples: Array,
        numbers: Array,
        lift: Array | None,
        n_iter: int,
        seed: int,
        verbose: bool,
    ) -> None:
        default = _ALPHA if lift is None else _ALPHA_IF_LIFTED
        self.alpha_ = default if self.alpha is None else check_number("alpha", self.alpha)
        self.lift_ = lift
        samples = on_sphere(samples, lift).astype(float, copy=False)
        self._start(samples, numbers, seed)
        is_own = numbers[:, None] == self.atom_classes_
        same_block = self.atom_classes_[:, None] == self.atom_classes_
        sizes = np.bincount(numbers)
        class_means = csr_array((1 / sizes[numbers], (numbers, np.arange(len(numbers)))))
        self.mean_codes_ = np.zeros((len(sizes), len(self.components_)))

        updater = DictionaryLearning(len(self.components_), Lasso(), batch_size=None)
        history: list[float] = []
        for _ in trange(n_iter, desc="FDDL", disable=not verbose):
            attractions = self.fisher * (
                2 * self.mean_codes_ - sizes @ self.mean_codes_ / len(samples)
            )
            correlations = multiply_matrices(samples, self.components_.T)
            codes = self._best_codes(same_block, correlations * (1 + is_own) + attractions[numbers])
            self.mean_codes_ = (class_means @ codes).toarray()

            code_products = (codes.T @ codes).multiply(1 + same_block).tocsr()
            signal_products = codes.multiply(1 + is_own).T @ samples
            atoms = self.components_ = _core.update_atoms(
                self.components_,
                _core.Sums(code_products.toarray(), signal_products),
                updater,
                thread_count(self.n_threads),
            )
            error = np.vdot(samples, samples) + np.vdot(
                code_products @ atoms / 2 - signal_products, atoms
            )
            scatter = (
                np.vdot(codes.data, codes.data)
                - sizes @ np.square(self.mean_codes_).sum(axis=1)
                + len(samples) * np.square(codes.mean(axis=0)).sum() / 2
            )
            history.append(error + self.alpha_ * np.abs(codes.data).sum() + self.fisher * scatter)
            if (
                len(history) > 1
                and history[-2] - history[-1] < check_number("tol", self.tol) * history[-1]
            ):
                break
        self.history_, self.n_iter_ = np.array(history), len(history)

    def _start(self, samples: Array, numbers: Array, seed: int) -> None:
        """Start each block from its class's samples, and from noise if those are too few."""
        rng = np.random.default_rng(seed)
        blocks = []
        for own in np.split(samples, np.cumsum(np.bincount(numbers))[:-1]):
            count = (
                min(len(own), _MOST_ATOMS_A_CLASS)
                if self.n_atoms_per_class is None
                else check_count("n_atoms_per_class", self.n_atoms_per_class)
            )
            noise = rng.standard_normal((max(0, count - len(own)), own.shape[1]))
            blocks.append(
                np.vstack(
                    [
                        rng.permutation(own)[:count],
                        noise / np.linalg.norm(noise, axis=1, keepdims=True),
                    ]
                )
            )
        self.components_ = np.vstack(blocks)
        self.atom_classes_ = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])

    def _best_codes(self, same_block: Array, linear: Array) -> csr_array:
        """Minimise ½·cQcᵀ − linear·c + alpha·‖c‖₁ for each row: a Lasso over Q's Cholesky factor.

        The Fisher term is concave in the class means, so holding them bounds it from above.
        """
        quadratic = multiply_matrices(self.components_, self.components_.T) * (1 + same_block)
        quadratic.flat[:: len(quadratic) + 1] += 2 * self.fisher + 1e-10
        factor = run_interruptibly(np.linalg.cholesky, quadratic)
        signals = solve_triangular(factor.T, linear.T, transpose=True).T
        return encode(signals, factor, Lasso(self.alpha_), n_threads=self.n_threads)

    def _costs(self, signals: Array) -> Array:
        given = self._given()
        parts = (
            given[name] if name in given else getattr(self, f"{name}_") for name in Rule._fields
        )
        return self._costs_by(Rule(*parts), signals)

    def _costs_by(self, rule: Rule, signals: Array) -> Array:
        lasso, weight = Lasso(rule.predict_alpha), rule.mean_weight
        if rule.classifier == "global":
            codes = encode(signals, self.components_, lasso, n_threads=self.n_threads)
            distances = (
                (codes * codes).sum(axis=1)[:, None]
                - 2 * (codes @ self.mean_codes_.T)
                + np.square(self.mean_codes_).sum(axis=1)
            )
            return self._squared_residuals(signals, codes) + weight * distances
        columns = []
        for block, mean in zip(self._blocks(), self.mean_codes_, strict=True):
            # The attraction to the mean is more features for the Lasso to fit.
            atoms = np.hstack([self.components_[block], np.sqrt(weight) * np.eye(len(mean[block]))])
            targets = np.hstack(
                [signals, np.tile(np.sqrt(weight) * mean[block], (len(signals), 1))]
            )
            own = encode(targets, atoms, lasso, n_threads=self.n_threads).toarray()
            columns.append(
                np.square(targets - own @ atoms).sum(axis=1)
                + 2 * rule.predict_alpha * np.abs(own).sum(axis=1)
            )
        return np.transpose(columns)
