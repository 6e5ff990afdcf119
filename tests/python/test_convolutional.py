"""Coding over shifts."""

import dask.array as da
import numpy as np
import pytest
import references as ref
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, sparse
from sklearn.exceptions import ConvergenceWarning

import sparsecode as sc
from sparsecode.convolutional import encode, reconstruct


def shift_matrix(D, size):
    """Return every atom at every position, one a row."""
    positions = np.subtract(size, D.shape[2:]) + 1
    rows = np.zeros((len(D), *positions, D.shape[1], *size))
    for corner in np.ndindex(*positions):
        window = (slice(at, at + side) for at, side in zip(corner, D.shape[2:], strict=True))
        rows[(slice(None), *corner, slice(None), *window)] = D
    return rows.reshape(len(D) * positions.prod(), -1)


def random_problem(seed, size, atom_size, n_atoms=3, n_channels=1):
    rng = np.random.default_rng(seed)
    D = rng.standard_normal((n_atoms, n_channels, *atom_size))
    return rng.standard_normal((2, n_channels, *size)), D * rng.uniform(
        0.3, 1, (n_atoms, 1, *[1] * len(size))
    )


def worst_violation(x, D, code, alpha):
    """By SciPy's correlation, at every position."""
    residual = x - reconstruct(code, D, x.shape[1:])[0]
    pulls = np.ravel([signal.correlate(residual, atom, "valid") for atom in D])
    values = code.toarray()[0]
    return np.where(values, np.abs(pulls - alpha * np.sign(values)), np.abs(pulls) - alpha).max()


SHAPES = [((9,), (9,)), ((150,), (7,)), ((190,), (40,)), ((12, 10), (3, 4)), ((30, 5), (2, 1))]


@pytest.mark.parametrize(
    "coder",
    [
        sc.Lasso(1.0),
        sc.Lasso([0.5, 1, 2], l2=0.3),
        sc.Lasso(0.7, positive=True),
        sc.MP(25),
        sc.MP(),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("size", "atom_size"), SHAPES)
def test_a_code_is_that_over_the_explicit_matrix_of_shifts(size, atom_size, coder):
    X, D = random_problem(0, size, atom_size, n_channels=2)
    shifts = shift_matrix(D, size)
    explicit = type(coder)(**coder.get_params())
    if np.ndim(getattr(coder, "alpha", 0)):
        explicit.alpha = np.repeat(coder.alpha, len(shifts) // 3)
    codes = encode(X, D, coder)
    expected = sc.encode(X.reshape(2, -1), shifts, explicit).toarray()
    np.testing.assert_allclose(codes.toarray(), expected, atol=1e-6)
    np.testing.assert_allclose(
        reconstruct(codes, D, size).reshape(2, -1), codes @ shifts, atol=1e-12
    )


@settings(max_examples=120)
@given(
    st.integers(0, 2**32),
    st.sampled_from(SHAPES),
    st.sampled_from(["plain", "smooth", "copies", "zero", "constant"]),
    st.sampled_from([0.5, 0.05, 0.005]),
    st.booleans(),
    st.integers(-100, 100),
)
def test_the_lasso_is_optimal_over_awkward_atoms(seed, shapes, kind, share, positive, power):
    X, D = random_problem(seed, *shapes)
    if kind == "smooth":
        X, D = X.cumsum(axis=-1), D.cumsum(axis=-1).cumsum(axis=-1)
    elif kind == "copies":
        D[0, ..., -1] = 0
        D[1], D[2] = np.roll(D[0], 1, axis=-1), -2 * D[0]
    elif kind != "plain":
        D[1] = kind == "constant"
    shifts = shift_matrix(D, shapes[0])
    alpha = share * np.abs(shifts @ X[0].ravel()).max()
    code = encode(10.0**power * X[:1], D, sc.Lasso(10.0**power * alpha, positive=positive))
    values = code.toarray()[0] / 10.0**power
    assert ref.lasso_violation(X[0].ravel(), shifts, values, alpha, 0, positive) <= 1e-9


@pytest.mark.parametrize(
    "coder", [sc.Lasso(0.5), sc.Lasso(0.3, l2=0.3, positive=True), sc.MP(25)], ids=repr
)
@pytest.mark.parametrize("pattern", ["scattered", "gap"])
@pytest.mark.parametrize(("size", "atom_size"), SHAPES[1:])
def test_masked_code_equals_that_over_explicit_matrix(size, atom_size, pattern, coder):
    X, D = random_problem(0, size, atom_size, n_channels=2)
    observed = np.random.default_rng(1).random(X.shape) < (0.7 if pattern == "scattered" else 1)
    observed[0, :, size[0] // 3 : 2 * size[0] // 3] = observed[1, 0, :3] = False
    X[~observed] = np.nan
    shifts = shift_matrix(D, size)
    expected = sc.encode(X.reshape(2, -1), shifts, coder, observed=observed.reshape(2, -1))
    codes = encode(X, D, coder, observed=observed)
    # Atoms with one observed sample are parallel, so MP's choice among them is arbitrary.
    np.testing.assert_allclose(((codes - expected) @ shifts)[observed.reshape(2, -1)], 0, atol=1e-6)
    if isinstance(coder, sc.Lasso):
        np.testing.assert_allclose(codes.toarray(), expected.toarray(), atol=1e-6)
    lazy = encode(
        da.from_array(X, chunks=(1, 1, *size)), D, coder, observed=da.from_array(observed)
    )
    np.testing.assert_array_equal(lazy.compute().toarray(), codes.toarray())


@settings(max_examples=60)
@given(
    st.integers(0, 2**32), st.sampled_from(SHAPES), st.floats(0.05, 1), st.sampled_from([0.5, 0.01])
)
def test_masked_lasso_meets_optimality_conditions(seed, shapes, fraction, relative_alpha):
    X, D = random_problem(seed, *shapes)
    observed = np.random.default_rng(seed).random(X[:1].shape) < fraction
    observed.flat[0] = True
    shifts, x = shift_matrix(D, shapes[0])[:, observed.ravel()], X[:1][observed]
    alpha = relative_alpha * np.abs(shifts @ x).max()
    values = encode(X[:1], D, sc.Lasso(alpha), observed=observed).toarray()[0]
    is_used = shifts.any(axis=1)
    assert not values[~is_used].any()
    assert ref.lasso_violation(x, shifts[is_used], values[is_used], alpha, 0, False) <= 1e-9


def test_a_photograph_is_optimal_at_every_position(grey, dtype):
    x = (np.diff(grey[150:260, 100:230] / 255)[None]).astype(dtype)
    D = sc.dct_dictionary(6, 25)[1:].reshape(-1, 1, 6, 6).astype(dtype)
    code = encode(x[None], D, sc.Lasso(0.1))
    assert code.dtype == dtype
    assert worst_violation(x, D, code, 0.1) <= 0.1 * (6e-4 if dtype == np.float32 else 5e-7)


def test_matching_pursuit_stops_at_its_error_bound():
    X, D = random_problem(1, (400,), (8,))
    errors = np.square(X - reconstruct(encode(X, D, sc.MP(max_squared_error=100)), D, 400))
    assert np.all((errors.sum(axis=(1, 2)) > 97) & (errors.sum(axis=(1, 2)) <= 100))
    with pytest.warns(ConvergenceWarning, match="within the error bound"):
        encode(X[:, :, :8], D, sc.MP(max_squared_error=1e-3))


def test_matching_pursuit_takes_the_best_of_more_correlations_than_it_keeps():
    X, D = random_problem(2, (600_000,), (8,), n_atoms=32)
    x, D = X[0, 0], D / np.linalg.norm(D, axis=2, keepdims=True)
    code = encode(x[None, None], D, sc.MP(1))
    pulls = np.abs([np.correlate(x, atom) for atom in D[:, 0]])
    assert code.indices.tolist() == [pulls.argmax()]
    code = encode(x[None, None], D, sc.MP(300))
    assert worst_violation(x[None], D, code, 0) <= np.sort(np.abs(code.data))[5]


@pytest.mark.parametrize("coder", [sc.Lasso(1.0), sc.MP(60)], ids=repr)
@pytest.mark.parametrize(("size", "shift"), [((300,), (37,)), ((30, 40), (5, 11))])
def test_shifting_a_signal_shifts_its_code(size, shift, coder):
    X, D = random_problem(3, size, (5,) * len(size))
    X, axes = np.pad(X, [(0, 0), (0, 0), *[(40, 80)] * len(size)]), range(2, X.ndim)
    maps = (2, 3, *np.subtract(X.shape[2:], 4))
    moved = encode(np.roll(X, shift, axes), D, coder).toarray().reshape(maps)
    expected = np.roll(encode(X, D, coder).toarray().reshape(maps), shift, axes)
    np.testing.assert_allclose(moved, expected, atol=1e-6)


@pytest.mark.parametrize("coder", [sc.Lasso(2.0), sc.MP(500)], ids=repr)
@pytest.mark.parametrize(("size", "atom_size"), [((5000,), (20,)), ((70, 90), (5, 4))])
def test_threads_batches_and_dask_change_no_bit(size, atom_size, coder):
    X, D = random_problem(4, size, atom_size)
    codes = encode(X, D, coder, n_threads=1).toarray()
    for same in (
        encode(X, D, coder, n_threads=3),
        sparse.vstack([encode(x[None], D, coder, n_threads=2) for x in X]),
        encode(da.from_array(X, chunks=(1, 1, *[50] * len(size))), D, coder).compute(),
    ):
        np.testing.assert_array_equal(same.toarray(), codes)


def test_integer_audio_in_a_memory_map_with_interleaved_channels(tmp_path):
    X, D = random_problem(5, (900,), (16,), n_channels=2)
    audio = np.memmap(tmp_path / "audio", np.int16, "w+", shape=(900, 2))
    audio[:] = 8000 * X[0].T
    expected = encode(audio.T[None].astype(float), D, sc.Lasso(2e4))
    assert expected.nnz > 20
    np.testing.assert_array_equal(
        encode(audio.T[None], D, sc.Lasso(2e4)).toarray(), expected.toarray()
    )


@pytest.mark.parametrize(
    "coder", [sc.Lasso(), sc.Lasso(0), sc.MP(3), sc.MP(max_squared_error=0)], ids=repr
)
def test_silence_has_an_empty_code(coder):
    X, D = random_problem(6, (500,), (8,))
    codes = encode(0 * X, D, coder)
    assert (codes.shape, codes.nnz) == ((2, 3 * 493), 0)
    assert encode(X[:0], D, coder).shape == (0, 3 * 493)


def test_max_iter_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        encode(*random_problem(7, (900,), (16,)), sc.Lasso(0.01, max_iter=1))


X, D = random_problem(8, (50,), (8,), n_channels=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: encode(X[..., :5], D, sc.MP()), r"\(n_samples, 2, length\).*at least .*\(8,\)"),
        (lambda: encode(X[:, :1], D, sc.MP()), r"\(n_samples, 2, length\).*as many channels"),
        (lambda: encode(X[0], D, sc.MP()), r"shape \(2, 50\); it must be \(n_samples, 2, length\)"),
        (lambda: encode(X, D[0], sc.MP()), r"it must be \(n_atoms, n_channels, length\)"),
        (
            lambda: encode(np.where(X[1, 0, 7] == X, np.nan, X), D, sc.MP()),
            "NaN in sample 1, channel 0, at 7",
        ),
        (lambda: encode(X, D * np.inf, sc.MP()), "D contains NaN or infinity"),
        (lambda: encode(X, D, sc.OMP()), "must be a Lasso or MP"),
        (lambda: encode(X, D, sc.Lasso([1, 2])), "one for each of the 3 atoms"),
        (lambda: encode(da.from_array(X), D, sc.Lasso(-1)), "alpha must be"),
        (lambda: reconstruct(np.ones((1, 5)), D, 50), r"must be \(n_samples, 129\)"),
        (lambda: reconstruct(np.ones((1, 3, 43)), D, 50), r"must be \(n_samples, 129\)"),
        (lambda: reconstruct(np.ones((1, 5)), D, (9, 9)), "size is"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
