"""Long linear algebra in vision and graph leaves the main thread free to handle Ctrl-C."""

import signal
import sys
import textwrap
import threading

import numpy as np
import pytest
import scipy.linalg
from test_process import longest_deafness
from threadpoolctl import threadpool_limits

import sparsecode as sc
from sparsecode.parallel import lapack
from sparsecode.parallel.threads import run_interruptibly

MATRIX = np.random.default_rng(0).standard_normal((90, 40))


def test_routines_match_scipy(dtype):
    matrix, tolerance = MATRIX.astype(dtype), 1e3 * np.finfo(dtype).eps
    gram = np.zeros((40, 40), dtype, order="F")
    lapack.add_gram(gram, matrix[:50], transpose=True)
    lapack.add_gram(gram, matrix[50:].T, transpose=False)
    np.testing.assert_allclose(gram, np.triu(MATRIX.T @ MATRIX), atol=tolerance)
    assert not lapack.factor_cholesky(-gram)
    assert lapack.factor_cholesky(gram)
    np.testing.assert_allclose(gram, scipy.linalg.cholesky(MATRIX.T @ MATRIX), atol=tolerance)
    for transpose in (False, True):
        np.testing.assert_allclose(
            lapack.solve_triangular(gram, matrix.T, transpose=transpose),
            scipy.linalg.solve_triangular(gram, matrix.T, int(transpose)),
            atol=tolerance,
        )
    expected = scipy.linalg.qr(matrix, mode="economic", pivoting=True)
    for actual_part, expected_part in zip(lapack.factor_pivoted_qr(matrix), expected, strict=True):
        np.testing.assert_allclose(actual_part, expected_part, atol=tolerance)


def test_routines_reject_arrays_that_they_would_misread():
    with pytest.raises(TypeError, match="Fortran order"):
        lapack.factor_cholesky(MATRIX[:40])
    with pytest.raises(TypeError, match="got float32"):
        lapack.add_gram(np.zeros((40, 40), order="F"), np.float32(MATRIX), transpose=True)


def test_errors_and_error_state_cross_the_thread():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        run_interruptibly(np.divide, 1.0, 0.0)


@pytest.mark.parametrize(
    ("estimator", "shape"),
    [
        (sc.vision.Whitener(), (50, 2400)),
        (sc.graph.SDA(np.eye(1500, k=1), alpha=1.0, beta=1.0), (1500, 6000)),
    ],
    ids=["Whitener", "SDA"],
)
def test_fit_handles_sigint_during_a_factorization(estimator, shape):
    samples = np.random.default_rng(0).random(shape)
    threads = {*threading.enumerate()}
    with threadpool_limits(1):  # The latency is in CPU time, summed over threads.
        latency = longest_deafness(lambda: estimator.fit(samples, np.arange(shape[0]) % 2), 0.6)
        for thread in {*threading.enumerate()} - threads:
            if thread.name.startswith("sparsecode"):
                thread.join()
    assert latency < 0.5


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
@pytest.mark.parametrize(
    ("handler", "status", "output"), [("pass", 0, "finished\n"), ("raise", -signal.SIGINT, "")]
)
def test_exit_waits_for_an_interrupted_call_unless_sigint_ends_it(
    handler, status, output, run_python
):
    script = f"""
        import os, signal, time
        from sparsecode.parallel.threads import run_interruptibly

        def interrupt_caller():
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep({60 if status else 0.5})
            print("finished", flush=True)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            run_interruptibly(interrupt_caller)
        except KeyboardInterrupt:
            {handler}
    """
    result = run_python("-c", textwrap.dedent(script))
    assert (result.returncode, result.stdout) == (status, output)
