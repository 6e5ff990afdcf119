"""What encode accepts, returns and refuses, and how it behaves in a process."""

import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import joblib
import numpy as np
import pytest
import references as ref
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import sparsecode as sc
from sparsecode import _core, encoding

CODERS = [
    sc.MP(4),
    sc.OMP(4),
    sc.LSOMP(4),
    sc.LARS(4),
    sc.Lasso(0.1),
    sc.Lasso(0.1, solver="cd"),
    sc.Lasso(0.1, solver="lars"),
    sc.BasisPursuit(),
    sc.FOCUSS(),
    sc.Ridge(),
    sc.Threshold(),
    sc.LLC(),
    sc.ExactLLC(0.1, 1),
    sc.VQ(),
    sc.Triangle(),
    sc.NNLS(),
    sc.NNLS(sum_to_one=True),
    sc.GroupLasso(np.arange(41) % 9),
]
every_coder = pytest.mark.parametrize("coder", CODERS, ids=str)
X, D = ref.gaussian(300, 41, 13)


def test_these_are_all_the_coders_and_have_the_fields_of_the_cores():
    fields = {type(coder).__name__: ", ".join(coder.get_params()) for coder in CODERS}
    assert fields == _core.coder_fields()
    assert fields.keys() == {name for name in sc.__all__ if name in vars(sc.coders)} - {"Coder"}


def assert_identical(first, second):
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(first, part), getattr(second, part), strict=True)


@every_coder
def test_codes_depend_on_neither_threads_nor_batch(coder, dtype):
    signals, atoms = X.astype(dtype), D.astype(dtype)
    codes = sc.encode(signals, atoms, coder, n_threads=1)
    assert isinstance(codes, sparse.csr_array)
    assert codes.indices.dtype == np.int32
    assert codes.has_canonical_format
    for n_threads in (2, 3, 8):
        assert_identical(sc.encode(signals, atoms, coder, n_threads=n_threads), codes)
    assert_identical(sc.encode(signals[77], sc.Dictionary(atoms), coder), codes[77:78])


@every_coder
def test_dense_codes_are_the_sparse_ones(coder, dtype):
    signals, atoms = X[:70].astype(dtype), D.astype(dtype)
    for rows in (signals, signals[0], signals[:0]):
        np.testing.assert_array_equal(
            sc.encode(rows, atoms, coder, dense=True),
            sc.encode(rows, atoms, coder).toarray(),
            strict=True,
        )


def test_dense_codes_take_masks_and_dask_arrays_and_report_shortfalls():
    observed, coder = X > -0.3, sc.OMP(3)
    expected = sc.encode(X, D, coder, observed=observed).toarray()
    lazy = sc.encode(da.from_array(X, (70, 5)), D, coder, observed=observed, dense=True)
    np.testing.assert_array_equal(lazy.compute(), expected, strict=True)
    with pytest.warns(ConvergenceWarning, match="300 of 300 signals stopped") as caught:
        sc.encode(X, D, sc.Lasso(1e-3, max_iter=1), dense=True)
    assert caught[0].filename == __file__
    with pytest.raises(TypeError, match="dense must be True or False"):
        sc.encode(X, D, coder, dense="no")
    with pytest.raises(MemoryError, match="dense codes"):
        sc.encode(np.broadcast_to(X[0], (10**13, 13)), D, coder, dense=True)


@pytest.mark.parametrize("coder", [sc.OMP(6), sc.Lasso(0.2)], ids=str)
def test_gram_rows_on_demand_equal_stored_ones(coder, dtype):
    signals, atoms = ref.gaussian(40, 1500, 300, dtype)
    assert_identical(sc.encode(signals[:2], atoms, coder), sc.encode(signals, atoms, coder)[:2])


@every_coder
def test_layout_does_not_matter(coder, tmp_path):
    expected = sc.encode(X[:20], D, coder)
    np.save(tmp_path / "x.npy", X[:20])
    packed = np.zeros(20, [("pad", "u1"), ("x", "f8", 13)])
    packed["x"] = X[:20]
    for signals in (
        np.asfortranarray(X[:20]),
        np.repeat(X[:20], 2, axis=1)[:, ::2],
        X[19::-1].copy()[::-1],
        X[:20].astype(">f8"),
        X[:20].tolist(),
        packed["x"],
        np.load(tmp_path / "x.npy", mmap_mode="r"),
    ):
        assert_identical(sc.encode(signals, np.asfortranarray(D), coder), expected)


@pytest.mark.parametrize(
    "kind",
    [bool, np.uint8, np.int8, np.int16, np.uint32, np.int64, np.float16, np.float32, np.longdouble],
)
def test_other_types_are_computed_in_float64(kind):
    signals = (np.abs(X) * 100).astype(kind)
    assert_identical(
        sc.encode(signals, D, sc.OMP(3)), sc.encode(signals.astype(float), D, sc.OMP(3))
    )


def test_a_float32_dictionary_serves_float64_signals():
    atoms = D.astype(np.float32)
    assert_identical(
        sc.encode(X, sc.Dictionary(atoms), sc.OMP(3)), sc.encode(X, atoms.astype(float), sc.OMP(3))
    )


@every_coder
def test_no_samples_give_no_rows(coder):
    assert sc.encode(X[:0], D, coder).shape == (0, 41)


@pytest.mark.parametrize("coder", [sc.OMP(4), sc.BasisPursuit(), sc.LLC(), sc.VQ()], ids=str)
@pytest.mark.parametrize("factor", [2.0**-600, 2.0**600])
def test_scales_whose_squares_do_not_fit(coder, factor):
    np.testing.assert_allclose(
        sc.encode(X[:9] * factor, D * factor, coder).toarray(),
        sc.encode(X[:9], D, coder).toarray(),
        atol=1e-9,
    )


def with_value(array, value):
    spoilt = array.copy()
    spoilt[7, 2] = value
    return spoilt


@every_coder
def test_a_bad_value_is_named(coder):
    with pytest.raises(ValueError, match="X contains NaN at row 7, column 2"):
        sc.encode(with_value(X, np.nan), D, coder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"D": with_value(D, np.inf)}, "D contains infinity at row 7"),
        ({"X": X[:, :5]}, "X has 5 features.*13"),
        ({"X": X[None]}, "X must be 2-D"),
        ({"X": X + 0j}, "X must hold real numbers"),
        ({"X": X.astype(object)}, "X must hold real numbers"),
        ({"X": [[1.0, 2.0], [3.0]]}, "X is ragged"),
        ({"D": sparse.csr_array(D)}, "D is sparse"),
        ({"X": np.ma.masked_less(X, 0)}, "X has masked values"),
        ({"X": (X * 1e30).astype("f"), "D": (D * 1e-30).astype("f")}, "overflows float32"),
        ({"D": D[:0]}, "D has 0 atoms"),
        ({"D": D[0]}, "D must be 2-D"),
        ({"coder": "omp"}, "coder must be a coder"),
        ({"coder": sc.OMP}, "coder must be a coder"),
        ({"coder": sc.OMP(0)}, "n_nonzero must be at least 1, got 0"),
        ({"coder": sc.OMP(2.5)}, "n_nonzero must be an integer"),
        ({"coder": sc.OMP(positive="no")}, "positive must be True or False"),
        ({"coder": sc.LSOMP(max_squared_error=-1)}, "max_squared_error must be"),
        ({"coder": sc.Lasso(-0.1)}, "alpha must be finite and non-negative, got -0.1"),
        ({"coder": sc.Lasso(np.nan)}, "alpha must be finite"),
        ({"coder": sc.Lasso("big")}, "alpha must be a number"),
        ({"coder": sc.Lasso(np.ones(3))}, "alpha has 3 weights.*41"),
        ({"coder": sc.Lasso(solver="qr")}, "solver must be one of"),
        ({"coder": sc.Lasso(max_iter=0)}, "max_iter must be at least 1"),
        ({"coder": sc.FOCUSS(p=3)}, "p must be"),
        ({"coder": sc.ExactLLC(1, 0)}, "sigma must be finite and positive"),
        ({"observed": np.ones((2, 13), bool)}, "observed has shape"),
        ({"observed": np.ones(X.shape)}, "observed must be a boolean"),
        ({"observed": np.ones(X.shape, bool), "X": with_value(X, np.nan)}, "X contains NaN"),
        ({"observed": np.ones(X.shape, bool), "coder": sc.LLC()}, "LLC cannot use a mask"),
        ({"n_threads": 0}, "n_threads must be at least 1"),
        ({"n_threads": 10**6}, "n_threads must be between"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sc.encode(**{"X": X, "D": D, "coder": sc.OMP(2), **changes})


def test_numpy_scalars_are_parameters():
    assert_identical(
        sc.encode(X, D, sc.OMP(np.int64(3), np.float32(0.25), np.False_)),
        sc.encode(X, D, sc.OMP(3, 0.25)),
    )
    assert_identical(
        sc.encode(X, D, sc.Lasso(np.float32(0.25))), sc.encode(X, D, sc.Lasso(np.full(41, 0.25)))
    )


@pytest.mark.parametrize("coder", [sc.Ridge(), sc.Threshold(0.01)], ids=str)
def test_a_result_that_cannot_fit_is_refused_with_its_size(coder):
    with pytest.raises(MemoryError, match=r"would need \d+\.\d GiB"):
        sc.encode(np.broadcast_to(X[0], (10**8, 13)), ref.gaussian(1, 20_000, 13)[1], coder)


def test_indices_widen_when_they_must(monkeypatch):
    narrow = sc.encode(X, D, sc.OMP(4))
    monkeypatch.setattr(encoding.local, "_MAX_INT32", 1000)
    wide = sc.encode(X, D, sc.OMP(4))
    assert wide.indices.dtype == wide.indptr.dtype == np.int64
    np.testing.assert_array_equal(wide.toarray(), narrow.toarray())


def test_a_dictionary_owns_its_atoms():
    atoms = D.copy()
    prepared = sc.Dictionary(atoms)
    atoms[:] = np.nan
    with pytest.raises(ValueError, match="WRITEABLE"):
        prepared.atoms.flags.writeable = True
    assert_identical(sc.encode(X, prepared, sc.OMP(3)), sc.encode(X, D, sc.OMP(3)))


@every_coder
def test_coders_and_dictionaries_pickle(coder):
    twin, prepared = pickle.loads(pickle.dumps((coder, sc.Dictionary(D))))
    assert twin == coder
    assert_identical(sc.encode(X[:5], prepared, twin), sc.encode(X[:5], D, coder))


def test_many_threads_share_one_dictionary():
    prepared = sc.Dictionary(D)
    with ThreadPoolExecutor(8) as pool:
        for coder, codes in zip(
            CODERS, pool.map(lambda coder: sc.encode(X, prepared, coder), CODERS), strict=True
        ):
            assert_identical(codes, sc.encode(X, D, coder))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_work_in_child_processes():
    arguments, options = (X, D, sc.Lasso()), {"n_threads": 2}
    expected = sc.encode(*arguments, **options)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_identical(pool.apply_async(sc.encode, arguments, options).get(60), expected)
    for codes in joblib.Parallel(2)(joblib.delayed(sc.encode)(*arguments) for _ in range(2)):
        assert_identical(codes, expected)


def test_coding_does_not_import_what_it_does_not_use(run_python):
    script = "import sys, sparsecode as sc; sc.encode([1.], [[1.]], sc.OMP())"
    script += "; print({'sklearn', 'PIL', 'dask'} & {*sys.modules})"
    assert run_python("-c", script).stdout == "set()\n"


def test_the_core_loads_without_numpy(run_python):
    script = "import sys, sparsecode._core; print('numpy' in sys.modules)"
    assert run_python("-c", script).stdout == "False\n"


def test_an_unknown_instruction_set_is_refused(run_python):
    result = run_python("-m", "sparsecode", "info", env={**os.environ, "SPARSECODE_SIMD": "mmx"})
    assert "SPARSECODE_SIMD must be" in result.stderr


LEVELS = ["baseline", "avx2", "avx512"]


@pytest.mark.parametrize("level", LEVELS[: LEVELS.index(_core.simd_level())])
def test_each_lower_instruction_set_passes_the_same_tests(level, run_python):
    environment = {**os.environ, "SPARSECODE_SIMD": level}
    assert f"SIMD level: {level}" in run_python("-m", "sparsecode", "info", env=environment).stdout
    files = [
        Path(__file__).with_name(f"test_{name}.py")
        for name in ("hard_cases", "coders", "learners", "descriptors", "restore", "regression")
    ]
    result = run_python("-m", "pytest", "-qx", "-p", "no:cacheprovider", *files, env=environment)
    assert result.returncode == 0, result.stdout
