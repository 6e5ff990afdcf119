"""Learning from, and finding events in, recordings with gaps, artifacts, hum and unequal sizes."""

import dask.array as da
import numpy as np
import pytest
from scipy import signal
from sklearn.base import clone

import sparsecode as sc
from sparsecode.convolutional import ConvolutionalLearning, encode

TIMES = np.linspace(-1, 1, 40)
WAVEFORM = np.array(
    [(1 - 30 * TIMES**2) * np.exp(-15 * TIMES**2), np.sin(9 * TIMES) * np.exp(-6 * TIMES**2)]
)
WAVEFORM /= np.linalg.norm(WAVEFORM)
LENGTH = 15_000


def plant_events(amplitudes=(1, 1.5), noise=0.02, spacing=(90, 140), seed=0):
    """Return two channels with an offset, and the times of the events' peaks."""
    rng = np.random.default_rng(seed)
    starts = np.cumsum(rng.integers(*spacing, LENGTH // spacing[0]))
    starts = starts[starts < LENGTH - 40]
    values = 5 + rng.normal(0, noise, (2, LENGTH))
    for start in starts:
        values[:, start : start + 40] += np.exp(rng.uniform(*np.log(amplitudes))) * WAVEFORM
    return values, starts + 20


def make_learner(**options):
    return ConvolutionalLearning(1, 48, random_state=0, **options)


def compute_similarity(model):
    atom = model.components_[0, :2]
    correlations = sum(map(signal.correlate, atom, WAVEFORM, strict=True))
    return np.abs(correlations).max() / np.linalg.norm(atom)


def count_errors(found, expected, ignored=slice(0, 0)):
    """Return the missed and the false events, outside the ``ignored`` span."""
    is_near = np.abs(found[:, None] - expected) <= 3
    errors = np.r_[expected[is_near.sum(axis=0) != 1], found[~is_near.any(axis=1)]]
    return np.sum((errors < ignored.start) | (errors >= ignored.stop))


def add_burst(values):
    values[:, 5000:5030] += np.random.default_rng(1).normal(0, 20, 30)


def add_repeated_pops(values):
    for start in range(4900, 7000, 300):
        values[0, start:] += 30 * np.exp(-np.arange(LENGTH - start) / 40)


def add_hum(values):
    phases = np.cumsum(0.9 + 3e-4 * np.sin(np.arange(LENGTH) / 3000))
    values += np.sin(phases) + 0.3 * np.sin(3 * phases)


def saturate(values):
    values[:, 5000:5600] = 9


def add_zero_padding(values):
    values[:, 5000:7000] = 0


@pytest.mark.parametrize(
    "corrupt", [add_burst, add_repeated_pops, add_hum, saturate, add_zero_padding]
)
def test_defect_changes_neither_atom_nor_alpha_nor_events(corrupt):
    values, expected = plant_events()
    alpha = make_learner().fit(values[None]).coder_.alpha
    corrupt(values)
    model = make_learner().fit(values[None])
    assert compute_similarity(model) > 0.99
    assert model.coder_.alpha == pytest.approx(alpha, rel=0.1)
    assert count_errors(model.find_events(values[None])["peak"], expected, slice(4800, 7100)) == 0


@pytest.mark.parametrize("deviation", [0, 20], ids=["dropout at the baseline", "noise"])
def test_long_defect_is_ignored(deviation):
    values, expected = plant_events()
    values[:, 9000:] = np.random.default_rng(1).normal(5, deviation, (2, LENGTH - 9000))
    model = make_learner().fit(values[None])
    assert compute_similarity(model) > 0.99
    assert (
        count_errors(
            model.find_events(values[None])["peak"], expected[expected < 9000], slice(8900, 9100)
        )
        == 0
    )


def test_artifact_in_dask_chunk_is_ignored():
    values, _ = plant_events()
    add_burst(values)
    lazy = da.from_array(np.stack(np.split(values, 3, axis=1)), chunks=(1, 2, 5000))
    assert compute_similarity(make_learner(n_iter=6).fit(lazy)) > 0.99


def test_artifact_does_not_choose_among_restarts():
    values, _ = plant_events()
    add_burst(values)
    assert compute_similarity(make_learner(n_init=3).fit(values[None])) > 0.99


def test_rare_loud_events_are_no_artifacts():
    values, expected = plant_events((20, 25), spacing=(3000, 4000))
    model = make_learner().fit(values[None])
    assert compute_similarity(model) > 0.99
    assert count_errors(model.find_events(values[None])["peak"], expected) == 0


def test_noiseless_silence_is_no_padding():
    values, expected = plant_events(noise=0)
    model = make_learner().fit(values[None])
    assert compute_similarity(model) > 0.999
    assert count_errors(model.find_events(values[None])["peak"], expected) == 0


def test_hum_belongs_to_baseline():
    values, _ = plant_events()
    humming = values.copy()
    add_hum(humming)
    model = make_learner().fit(humming[None])
    assert np.std(humming - model.baseline(humming[None]) - (values - 5)) < 0.03


@pytest.mark.parametrize("period", [45, 100, 400])
def test_regular_events_are_no_hum(period):
    values, _ = plant_events((1, 1), spacing=(period, period + 1))
    assert np.std(make_learner().baseline(values[None])) < 0.01


def test_channels_count_by_own_noise_and_atoms_keep_units(tmp_path):
    values, expected = plant_events()
    noise = np.random.default_rng(1).normal(0, 1e4, LENGTH)
    X = np.vstack([values * [[1], [300]], noise])[None]
    model = make_learner(checkpoint=tmp_path / "fit").fit(X)
    atom = model.components_[0]
    assert np.linalg.norm(atom) == pytest.approx(1)
    ratio = np.linalg.norm(WAVEFORM[1]) / np.linalg.norm(WAVEFORM[0])
    assert np.linalg.norm(atom[1]) / np.linalg.norm(atom[0]) == pytest.approx(300 * ratio, rel=0.05)
    rebuilt = model.inverse_transform(model.transform(X)) + model.baseline(X)
    assert np.std((rebuilt - X)[0, 0]) < 0.6 * np.std(X[0, 0])
    assert model.score(X) == pytest.approx(-model.history_.min(), rel=1e-2)
    for copy in (sc.load(tmp_path / "fit"), clone(model).fit(X)):
        assert count_errors(copy.find_events(X)["peak"], expected) == 0


def test_unobserved_values_change_nothing():
    values, expected = plant_events()
    observed = np.random.default_rng(1).random((1, 2, LENGTH)) < 0.9
    observed[..., 5000:6000] = False
    first, second = (np.where(observed, values, fill) for fill in (np.nan, 1e9))
    model = make_learner().fit(first, observed=observed)
    assert compute_similarity(model) > 0.99
    np.testing.assert_array_equal(
        make_learner().fit(second, observed=observed).components_, model.components_
    )
    assert (
        count_errors(
            model.find_events(first, observed=observed)["peak"], expected, slice(4980, 6020)
        )
        == 0
    )


@pytest.mark.parametrize("coder", [None, sc.MP(30)], ids=repr)
def test_list_of_unequal_recordings_gives_lists(coder):
    values, expected = plant_events()
    cuts = [0, 700, 5000, 5400]
    recordings = [
        part + 100 * index for index, part in enumerate(np.split(values, cuts[1:], axis=1))
    ]
    model = make_learner(coder=coder).fit(recordings)
    assert compute_similarity(model) > 0.99
    codes = model.transform(recordings)
    for code, recording, rebuilt in zip(
        codes, recordings, model.inverse_transform(codes), strict=True
    ):
        assert (code != model.transform(recording[None])).nnz == 0
        assert rebuilt.shape == recording.shape
    assert len(model.transform(recordings[:1])) == 1
    events = model.find_events(recordings)
    assert count_errors(events["peak"] + np.take(cuts, events["recording"]), expected) <= 1


def test_inverse_transform_infers_length():
    values, _ = plant_events()
    model = make_learner().fit(values[None])
    assert model.inverse_transform(model.transform(values[None, :, :999])).shape == (1, 2, 999)


def test_events_at_both_ends_have_least_squares_amplitudes():
    values, expected = plant_events((1, 1))
    model = make_learner(detrend=False).fit(values[None] - 5)
    segment = values[:, expected[2] - 8 : expected[9] + 9] - 5
    events = model.find_events(segment[None])
    assert count_errors(events["peak"], expected[2:10] - expected[2] + 8) == 0
    assert events["position"][0] < 0
    shifted = [
        np.pad(model.components_[0], [(0, 0), (48 + start, 2000)]) for start in events["position"]
    ]
    design = np.transpose([atom[:, 48 : 48 + segment.shape[1]].ravel() for atom in shifted])
    np.testing.assert_allclose(events["amplitude"], np.linalg.lstsq(design, segment.ravel())[0])
    np.testing.assert_allclose(np.abs(events["amplitude"]), 1, atol=0.1)


def test_quiet_events_are_found_in_colored_noise():
    values, expected = plant_events((1, 10), noise=0)
    values += signal.lfilter([0.08], [1, -0.9], np.random.default_rng(1).normal(size=values.shape))
    events = make_learner().fit(values[None]).find_events(values[None])
    assert count_errors(events["peak"], expected) <= 3


@pytest.mark.parametrize("deviation", [0, 1])
def test_noise_alone_has_no_events(deviation):
    model = make_learner().fit(plant_events()[0][None])
    noise = np.random.default_rng(1).normal(0, deviation, (3, 2, 5000))
    assert len(model.find_events(signal.lfilter([1], [1, -0.8], noise))) == 0


def test_long_recording_is_searched_in_segments(monkeypatch):
    values, expected = plant_events()
    monkeypatch.setattr("sparsecode.convolutional.events._VALUES_PER_SEGMENT", 4000)
    assert (
        count_errors(make_learner().fit(values[None]).find_events(values[None])["peak"], expected)
        == 0
    )


def test_events_in_images_have_two_coordinates():
    rng = np.random.default_rng(0)
    pattern, images = (
        rng.standard_normal((1, 5, 6)),
        [rng.normal(0, 0.05, (1, side, 50)) for side in (40, 30)],
    )
    corners = [(3, 30), (12, 5), (20, 22)]
    for image in images:
        for row, column in corners:
            image[:, row : row + 5, column : column + 6] += pattern
    model = ConvolutionalLearning(1, (5, 6), init=pattern[None], detrend=False).fit(images)
    assert model.find_events(images)["position"].tolist() == [[*corner] for corner in corners] * 2


GOOD, NAN = np.ones((2, 300)), np.full((2, 200), np.nan)
MASK = np.ones((2, 300), bool)


@pytest.mark.parametrize(
    ("X", "observed", "message"),
    [
        ([GOOD, NAN], None, "recording 1: .*NaN"),
        ([GOOD, NAN], [MASK, MASK], r"recording 1: observed has shape \(2, 300\)"),
        ([GOOD, NAN], [MASK], "observed has 1 masks"),
        ([GOOD, NAN], [None, np.isfinite(NAN)], "recording 1: observed is False everywhere"),
        ([GOOD, GOOD[:1]], None, "recording 1: .*as many channels"),
        (np.stack([GOOD, GOOD]), np.stack([MASK, ~MASK]), "False everywhere in recording 1"),
        (np.stack([GOOD, GOOD * np.nan]), np.stack([MASK, MASK]), "NaN in sample 1|recording 1"),
        (GOOD[None], MASK, r"observed has shape \(2, 300\)"),
    ],
)
def test_bad_input_names_recording(X, observed, message):
    model = make_learner(n_iter=1).fit(plant_events()[0][None])
    for method in (make_learner().fit, model.transform, model.find_events):
        with pytest.raises(ValueError, match=message):
            method(X, observed=observed)


def test_mask_of_numbers_is_rejected():
    with pytest.raises(TypeError, match="boolean"):
        encode(GOOD[None], WAVEFORM[None], sc.Lasso(), observed=GOOD[None])
