"""Every estimator takes the same forms of input, and gives the same answer for each."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.utils import get_tags
from test_estimators import ESTIMATORS, D, X, output

import sparsecode as sc
from sparsecode.graph import SDA, GraphPropagation

NUMBERS = X[:, :3].argmax(axis=1)
KNOWN = np.arange(len(X)) < 30
FEW = np.where(KNOWN, NUMBERS, -1)
NAMES = np.array(["a", "b", "c"], object)[NUMBERS]
ALL = [
    *ESTIMATORS,
    sc.SparseCoder(D, sc.Lasso(0.1, positive=True)),
    sc.SRC(sc.OMP(2), occlusion=True),
    sc.FDDL(3, alpha=0.01, classifier="local", predict_alpha=0.01, mean_weight=0.1, n_iter=2),
    GraphPropagation("knn", balance=True),
    SDA("lle", 1, alpha=0.5, beta=0.01),
    sc.vision.OneVsRest(0.5, "squared_hinge", standardize=True),
    sc.vision.Mixture(3),
]
every_estimator = pytest.mark.parametrize("estimator", ALL, ids=lambda e: type(e).__name__)


def target_of(estimator):
    return X @ np.arange(6.0) if is_regressor(estimator) else NUMBERS


def answer(estimator, samples, target):
    model = clone(estimator)
    if "random_state" in model.get_params() and model.random_state is None:
        model.set_params(random_state=0)
    model.fit(samples, target)
    if isinstance(model, sc.vision.Mixture):
        return model.components_
    result = output(model, samples)
    result = result.compute() if isinstance(result, da.Array) else result
    return result.toarray() if hasattr(result, "toarray") else result


def unmasked(estimator, target):
    return estimator, np.ma.array(X, mask=False), np.ma.array(target, mask=False)


def numpy_scalars(estimator, target):
    options = estimator.get_params().items()
    plain = {name: value for name, value in options if isinstance(value, bool | int | float | str)}
    scalars = {name: np.array(value)[()] for name, value in plain.items()}
    return clone(estimator).set_params(**scalars), X, target


def all_threads(estimator, target):
    options = {"n_threads": -1} if "n_threads" in estimator.get_params() else {}
    return clone(estimator).set_params(**options), X, target


def unknown_length(estimator, target):
    kept = da.from_array(np.arange(2 * len(X)) % 2 == 0, chunks=50)
    return estimator, *(
        da.from_array(part.repeat(2, axis=0), chunks=50)[kept] for part in (X, target)
    )


@every_estimator
@pytest.mark.parametrize("form", [unmasked, numpy_scalars, all_threads, unknown_length])
def test_each_form_gives_the_same_answer(estimator, form):
    target = target_of(estimator)
    # A learner's steps on a Dask array follow its chunks.
    samples = da.from_array(X, chunks=25) if form is unknown_length else X
    np.testing.assert_allclose(
        answer(*form(estimator, target)), answer(estimator, samples, target), atol=1e-9
    )


@every_estimator
@pytest.mark.parametrize("convert", [np.ma.array, da.from_array], ids=["numpy", "dask"])
def test_masked_values_are_never_data(estimator, convert):
    target = target_of(estimator)
    masked = convert(np.ma.masked_greater(X, 0.7))
    with pytest.raises(TypeError, match="X has masked values"):
        answer(estimator, masked, target)
    if not isinstance(estimator, sc.vision.Mixture):
        model = clone(estimator).fit(X, target)
        with pytest.raises(TypeError, match="X has masked values"):
            da.compute(output(model, masked))
    if get_tags(estimator).target_tags.required and not isinstance(
        estimator, GraphPropagation | SDA
    ):
        with pytest.raises(TypeError, match="y has masked values"):
            answer(estimator, X, convert(np.ma.array(target, mask=~KNOWN)))


MARKED = {
    "float": FEW.astype(float),
    "nan": np.where(KNOWN, NUMBERS, np.nan),
    "object": FEW.astype(object),
    "str": FEW.astype(str),
    "str as object": FEW.astype(str).astype(object),
    "float as str": FEW.astype(float).astype(str),
    "padded str": np.char.rjust(FEW.astype(str), 3),
    "bytes": FEW.astype(bytes),
    "names and -1": np.where(KNOWN, NAMES, -1),
    "names and None": np.where(KNOWN, NAMES, None),
    "list of names and nan": np.where(KNOWN, NAMES, np.nan).tolist(),
    "masked": np.ma.array(NUMBERS.astype(np.uint8), mask=~KNOWN),
    "masked in dask": da.from_array(np.ma.array(NUMBERS, mask=~KNOWN)),
    "nullable with -1": pd.Series(FEW, dtype="Int64"),
    "nullable": pd.Series(NUMBERS, dtype="UInt8").where(KNOWN),
    "pandas str": pd.Series(NAMES, dtype="string").where(KNOWN),
    "categorical": pd.Categorical(np.where(KNOWN, NAMES, "-1")),
    "categorical with gaps": pd.Series(NUMBERS, dtype="category").where(KNOWN),
}


@pytest.mark.parametrize("form", MARKED)
def test_the_unlabelled_mark_in_any_type(form):
    model, expected = (GraphPropagation().fit(X, labels) for labels in (MARKED[form], FEW))
    np.testing.assert_array_equal(model.label_distributions_, expected.label_distributions_)
    assert model.transduction_[KNOWN].tolist() == list(np.asarray(MARKED[form], object)[KNOWN])
    np.testing.assert_array_equal(SDA().fit_transform(X, MARKED[form]), SDA().fit_transform(X, FEW))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        *((FEW.astype(kind), f"holds {np.iinfo(kind).max}") for kind in ("u1", "u2", "u8")),
        (pd.Series(FEW.astype("u1"), dtype="UInt8"), "holds 255"),
        (np.where(KNOWN, NAMES, -1).astype("U1"), "holds '-'"),
        (np.where(KNOWN, NAMES, 0), "mixes names"),
    ],
)
def test_a_spoilt_mark_is_named(labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GraphPropagation().fit(X, labels)
