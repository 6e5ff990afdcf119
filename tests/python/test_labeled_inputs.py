"""Data frames and series are aligned by label or rejected, whatever their column dtypes."""

import copy
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from test_estimators import D, X, output
from test_inputs import ALL, answer, target_of

import sparsecode as sc

FEATURES, ATOMS = [*"uvwxyz"], [*"abcdefghi"]
SIGNALS = pd.DataFrame(X, [f"row{index}" for index in range(len(X))], FEATURES)
DICTIONARY = pd.DataFrame(D, ATOMS, FEATURES)
CODER = sc.Lasso(0.05)
CODES = sc.encode(X, D, CODER, dense=True)
MASK = np.random.default_rng(0).random(X.shape) < 0.8
ESTIMATORS = [estimator for estimator in ALL if not isinstance(estimator, sc.vision.Mixture)]


def reorder_axes(frame):
    """Return the same labeled values, in another order on every axis."""
    for axis in range(frame.ndim):
        frame = frame.take(np.roll(np.arange(frame.shape[axis]), 2), axis=axis)
    return frame


def encode_densely(signals, atoms, coder=CODER, **options):
    return sc.encode(signals, atoms, coder, dense=True, **options)


def test_features_are_aligned_with_the_dictionary():
    signals = reorder_axes(SIGNALS).loc[SIGNALS.index]
    np.testing.assert_array_equal(encode_densely(signals, DICTIONARY), CODES)
    np.testing.assert_allclose(encode_densely(signals.iloc[3], DICTIONARY), CODES[3:4])


def test_polars_features_are_aligned():
    polars = pytest.importorskip("polars")
    signals, atoms, mask = (polars.DataFrame(part, FEATURES, orient="row") for part in (X, D, MASK))
    np.testing.assert_array_equal(encode_densely(signals[:, ::-1], atoms), CODES)
    np.testing.assert_array_equal(
        encode_densely(signals[:, ::-1], DICTIONARY, observed=mask),
        encode_densely(X, D, observed=MASK),
    )


def test_numeric_labels_match_their_text():
    wavelengths = np.arange(400.0, 406.0)
    signals = pd.DataFrame(X, columns=wavelengths).iloc[:, ::-1]
    atoms = pd.DataFrame(D, columns=[f"{value:.0f}" for value in wavelengths])
    np.testing.assert_array_equal(encode_densely(signals, atoms), CODES)


@pytest.mark.parametrize(
    ("signal_labels", "atom_labels"),
    [(None, FEATURES), (range(1, 7), None), ([*"abcdef"], FEATURES), ([*"aabbcc"], [*"aabbcc"])],
)
def test_default_unrelated_and_equal_labels_match_by_position(signal_labels, atom_labels):
    signals, atoms = pd.DataFrame(X, columns=signal_labels), pd.DataFrame(D, columns=atom_labels)
    np.testing.assert_array_equal(encode_densely(signals, atoms), CODES)


@pytest.mark.parametrize(
    ("signal_labels", "atom_labels", "message"),
    [
        ([*"tvwxyz"], FEATURES, "only one of them has 't', 'u'"),
        ([*"aabbcc"], [*"abcabc"], "duplicates"),
        (range(5, -1, -1), None, "default labels"),
    ],
)
def test_ambiguous_labels_are_rejected(signal_labels, atom_labels, message):
    with pytest.raises(ValueError, match=message):
        encode_densely(pd.DataFrame(X, columns=signal_labels), pd.DataFrame(D, columns=atom_labels))


def test_mask_and_joint_labels_are_aligned_with_the_signals():
    mask = reorder_axes(pd.DataFrame(MASK, SIGNALS.index, FEATURES))
    np.testing.assert_array_equal(
        encode_densely(SIGNALS, D, observed=mask), encode_densely(X, D, observed=MASK)
    )
    learner = sc.MOD(4, sc.OMP(2), n_iter=1).fit(SIGNALS)
    assert (learner.transform(SIGNALS, mask) != learner.transform(SIGNALS, MASK)).nnz == 0
    sets = np.arange(len(X)) // 3
    np.testing.assert_array_equal(
        encode_densely(SIGNALS, D, joint=reorder_axes(pd.Series(sets, SIGNALS.index))),
        encode_densely(X, D, joint=sets),
    )
    with pytest.raises(ValueError, match=r"labels of observed .* in another order"):
        encode_densely(X, DICTIONARY, observed=mask)


@pytest.mark.parametrize(
    ("coder_class", "values"),
    [(sc.Lasso, np.geomspace(0.01, 1, 9)), (sc.GroupLasso, np.repeat(["p", "q", "r"], 3))],
)
def test_per_atom_parameters_are_aligned_with_the_atoms(coder_class, values, tmp_path):
    coder = coder_class(reorder_axes(pd.Series(values, ATOMS)))
    expected = encode_densely(X, D, coder_class(values))
    np.testing.assert_array_equal(encode_densely(X, DICTIONARY, coder), expected)
    np.testing.assert_allclose(encode_densely(da.from_array(X, 25), DICTIONARY, coder), expected)
    sc.save(sc.SparseCoder(DICTIONARY, coder), tmp_path / "model")
    np.testing.assert_array_equal(sc.load(tmp_path / "model").transform(X).toarray(), expected)


@pytest.mark.parametrize("make_dictionary", [pd.DataFrame, sc.Dictionary])
def test_labels_survive_saving_pickling_and_cloning(make_dictionary, tmp_path):
    original = sc.SparseCoder(make_dictionary(DICTIONARY), CODER)
    sc.save(original, tmp_path / "model")
    loaded = sc.load(tmp_path / "model")
    signals = SIGNALS.iloc[:, ::-1]
    for model in (original, loaded):
        for duplicate in (clone(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
            np.testing.assert_array_equal(duplicate.transform(signals).toarray(), CODES)
            np.testing.assert_array_equal(duplicate.fit_transform(signals).toarray(), CODES)
    with pytest.raises(ValueError, match="another order"):
        original.fit(signals).transform(signals.to_numpy())


def test_labeled_codes_are_aligned_with_the_atoms():
    model = sc.SparseCoder(DICTIONARY, CODER)
    for labels in (ATOMS, model.get_feature_names_out()):
        codes = pd.DataFrame(CODES, columns=labels).iloc[:, ::-1]
        np.testing.assert_allclose(model.inverse_transform(codes), CODES @ D, atol=1e-12)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_estimator_rejects_reordered_integer_labels(estimator, tmp_path):
    """scikit-learn checks only labels that are strings."""
    frame = pd.DataFrame(X, columns=range(400, 406))
    sc.save(clone(estimator).fit(frame, target_of(estimator)), tmp_path / "model")
    model = sc.load(tmp_path / "model")
    np.testing.assert_array_equal(output(model, frame), output(model, frame.to_numpy()))
    with pytest.raises(ValueError, match="another order"):
        output(model, frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    "estimator",
    [
        sc.KMeans(9, init=reorder_axes(DICTIONARY)),
        sc.SparsePCA(9, init=reorder_axes(DICTIONARY)),
        sc.regression.SparseRegressor(penalty_weights=reorder_axes(DICTIONARY.iloc[0].abs())),
        sc.regression.SparseClassifier(
            feature_groups=reorder_axes(pd.Series([*"aabbcc"], FEATURES))
        ),
    ],
    ids=lambda e: type(e).__name__,
)
def test_reordered_per_feature_parameter_is_rejected(estimator):
    with pytest.raises(ValueError, match="those of X in another order"):
        estimator.fit(SIGNALS, target_of(estimator))


def test_graph_and_class_prior_are_aligned():
    labels = np.array([*"pqr", *[None] * 57])
    weights, prior = sc.graph.knn_graph(X).toarray(), [0.6, 0.3, 0.1]
    expected = sc.graph.GraphPropagation(weights, prior).fit(X, labels)
    graph = pd.DataFrame(weights, SIGNALS.index, SIGNALS.index).iloc[::-1]
    model = sc.graph.GraphPropagation(reorder_axes(graph), reorder_axes(pd.Series(prior, [*"pqr"])))
    np.testing.assert_allclose(
        model.fit(SIGNALS, labels).label_distributions_, expected.label_distributions_
    )


VALUES = np.c_[X[:, :3].round(1), X[:, 3:5] > 0, np.round(3 * X[:, 5])]
COLUMN_DTYPES = {
    "boolean": {3: bool, 4: bool},
    "nullable": {0: "Float64", 3: "boolean", 5: "Int8"},
    "sparse": pd.SparseDtype(float, 0.0),
    "nonzero fill": pd.SparseDtype(float, 1.0),
    "partly sparse": {0: pd.SparseDtype(float), 3: pd.SparseDtype(bool, False)},
}


@pytest.mark.parametrize("dtypes", COLUMN_DTYPES.values(), ids=COLUMN_DTYPES)
def test_column_dtypes_do_not_change_results(dtypes):
    frame = pd.DataFrame(VALUES).astype(dtypes)
    expected = encode_densely(VALUES, VALUES[:9], sc.Ridge())
    np.testing.assert_allclose(encode_densely(frame, frame[:9], sc.Ridge()), expected, atol=1e-12)
    assert (sc.graph.knn_graph(frame) != sc.graph.knn_graph(VALUES)).nnz == 0
    for estimator in {type(estimator): estimator for estimator in ALL}.values():
        target = target_of(estimator)
        np.testing.assert_allclose(
            answer(estimator, frame, target), answer(estimator, VALUES, target), atol=1e-4
        )


def test_row_of_mixed_columns_is_a_signal():
    row = pd.DataFrame(VALUES).astype(COLUMN_DTYPES["boolean"]).iloc[0]
    assert row.dtype == object
    np.testing.assert_array_equal(encode_densely(row, D), encode_densely(VALUES[0], D))


def test_missing_values_are_nan():
    frame = pd.DataFrame(VALUES).astype(COLUMN_DTYPES["nullable"]).mask(~MASK)
    np.testing.assert_array_equal(
        encode_densely(frame, D, observed=frame.notna().astype("boolean")),
        encode_densely(VALUES, D, observed=MASK),
    )
    for incomplete in (frame, pd.DataFrame(np.where(MASK, X, np.nan)).astype("Sparse[float]")):
        with pytest.raises(ValueError, match="NaN"):
            sc.KMeans(3).fit(incomplete)


def test_text_column_is_named():
    with pytest.raises(TypeError, match=r"got '1\.5' at label 'w'"):
        encode_densely(SIGNALS.assign(w="1.5"), D)
