import dask.array as da
import numpy as np
import pytest
from scipy import signal
from sklearn.base import clone

import sparsecode as sc
from sparsecode.convolutional import ConvolutionalLearning, encode, reconstruct

TIMES = np.linspace(-1, 1, 40)
WAVEFORMS = np.array(
    [
        np.exp(-12 * TIMES**2),
        np.sin(9 * TIMES) * np.exp(-4 * TIMES**2),
        np.sin(22 * (TIMES + 1)) * np.exp(-2 * (TIMES + 1)),
    ]
)[:, None]
WAVEFORMS /= np.linalg.norm(WAVEFORMS, axis=2, keepdims=True)


def planted(atoms=WAVEFORMS, size=(12_000,), n_samples=1, seed=0):
    """Return signals whose events cover about a third of them, in noise."""
    rng = np.random.default_rng(seed)
    shape = n_samples, len(atoms) * np.prod(np.subtract(size, atoms.shape[2:]) + 1)
    codes = rng.uniform(1, 2, shape) * (rng.random(shape) < 0.3 / len(atoms) / atoms[0, 0].size)
    X = reconstruct(codes, atoms, size)
    return X + 0.03 * rng.standard_normal(X.shape)


def worst_match(model, atoms=WAVEFORMS):
    def match(atom, found):
        return np.abs(sum(map(signal.correlate, atom, found, strict=True))).max()

    return min(max(match(atom, found) for found in model.components_) for atom in atoms)


@pytest.mark.parametrize("seed", range(6))
def test_planted_waveforms_are_found_by_default(seed):
    model = ConvolutionalLearning(3, 48, random_state=seed).fit(planted(seed=seed))
    assert worst_match(model) > 0.97
    np.testing.assert_allclose(np.linalg.norm(model.components_, axis=2), 1)


@pytest.mark.parametrize("n_samples", [1, 30])
def test_an_offset_and_a_drift_do_not_take_over(n_samples):
    X = planted(size=(12_000 // n_samples,), n_samples=n_samples)
    drift = 1000 + 3 * np.sin(np.arange(12_000) / 300).reshape(X.shape)
    model = ConvolutionalLearning(3, 48, random_state=0).fit(X + drift)
    assert worst_match(model) > 0.97
    rebuilt = model.inverse_transform(model.transform(X + drift)) + model.baseline(X + drift)
    assert np.std(rebuilt - X - drift) < X.std() / 2


def test_planted_patterns_in_pictures_of_two_channels():
    atoms = np.random.default_rng(1).standard_normal((2, 2, 5, 6))
    atoms /= np.linalg.norm(atoms.reshape(2, -1), axis=1)[:, None, None, None]
    model = ConvolutionalLearning(2, (5, 6), random_state=0).fit(planted(atoms, (60, 70), 3))
    assert worst_match(model, atoms) > 0.97


def test_matching_pursuit_learns_too():
    assert (
        worst_match(ConvolutionalLearning(3, 48, sc.MP(90), random_state=0).fit(planted())) > 0.97
    )


def test_an_atom_at_its_windows_edge_is_moved_back():
    start = np.pad(WAVEFORMS, [(0, 0), (0, 0), (30, 0)])[..., :48]
    assert worst_match(ConvolutionalLearning(3, 48, init=start, n_iter=0).fit(planted())) < 0.8
    assert worst_match(ConvolutionalLearning(3, 48, init=start).fit(planted())) > 0.97


def test_a_shifted_copy_is_replaced():
    start = [np.pad(WAVEFORMS[k], [(0, 0), (at, 8 - at)]) for k, at in ((0, 4), (1, 2), (1, 6))]
    assert worst_match(ConvolutionalLearning(3, 48, init=start, n_iter=8).fit(planted())) > 0.97


def test_the_history_is_the_objective_and_falls():
    X, start = (
        planted(size=(3000,), n_samples=2),
        np.random.default_rng(0).standard_normal((3, 1, 48)),
    )
    start /= np.linalg.norm(start, axis=2, keepdims=True)
    model = ConvolutionalLearning(3, 48, sc.Lasso(0.2), init=start, detrend=False).fit(X)
    for atoms, recorded in ((start, model.history_[0]), (model.components_, model.history_.min())):
        codes = encode(X, atoms, model.coder_)
        objective = (
            np.square(X - reconstruct(codes, atoms, 3000)).sum() / 2 + 0.2 * abs(codes).sum()
        )
        assert recorded == pytest.approx(objective / 2, rel=2e-3)
    assert model.history_[-1] < 0.7 * model.history_[0]


def test_threads_and_units_change_no_bit_and_float32_stays():
    X, model = planted().astype("f"), ConvolutionalLearning(3, 48, n_iter=6, random_state=0)
    atoms = clone(model).set_params(n_threads=1).fit(X).components_
    np.testing.assert_array_equal(model.set_params(n_threads=3).fit(X * 2**20).components_, atoms)
    assert atoms.dtype == model.transform(X).dtype == np.float32


def test_a_dask_array_is_learnt_from_and_coded():
    X = planted(size=(2000,), n_samples=6)
    lazy = da.from_array(X, chunks=(2, 1, 700))
    model = ConvolutionalLearning(3, 48, n_iter=10, random_state=0).fit(lazy)
    assert worst_match(model) > 0.97
    np.testing.assert_array_equal(
        model.transform(lazy).compute().toarray(), model.transform(X).toarray()
    )


def test_a_saved_model_and_a_checkpoint_go_on(tmp_path):
    X = planted()
    model = ConvolutionalLearning(3, 48, n_iter=3, tol=0, checkpoint=tmp_path / "fit").fit(X)
    sc.save(model, tmp_path / "model")
    loaded = sc.load(tmp_path / "model")
    np.testing.assert_array_equal(
        loaded.inverse_transform(loaded.transform(X)), model.inverse_transform(model.transform(X))
    )
    resumed = clone(model).set_params(n_iter=5).fit(X)
    np.testing.assert_array_equal(resumed.history_[:-2], model.history_)
    with pytest.raises(ValueError, match="another X"):
        clone(model).fit(X[..., ::-1])


@pytest.mark.parametrize(
    ("atom_size", "X", "message"),
    [
        (48, np.ones(500), r"it must be \(n_samples, n_channels, length\)"),
        ((4, 4), np.ones((1, 1, 500)), r"\(n_samples, n_channels, height, width\)"),
        (48, np.ones((1, 500, 2)), r"at least the atoms', \(48,\). If its channels come last"),
        (8, np.ones((1, 1, 40, 40)), "For pictures, give them a height and a width"),
        ((2, 2, 2), np.ones((1, 1, 9, 9, 9)), "atom_size must be"),
        (48, np.full((1, 1, 500), np.nan), "NaN in sample 0"),
        (48, np.zeros((1, 1, 500)), "nothing to learn"),
    ],
)
def test_bad_input_is_named(atom_size, X, message):
    with pytest.raises(ValueError, match=message):
        ConvolutionalLearning(2, atom_size).fit(X)
