"""The package as a guest in a process: signals, exit, forks, thread settings and memory."""

import os
import re
import signal
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import references as ref
from PIL import Image
from scipy import sparse
from threadpoolctl import threadpool_info

import sparsecode as sc
from sparsecode import _core
from sparsecode.parallel.threads import map_on_threads
from sparsecode.regression import SparseClassifier, SparseRegressor, SubsetRegressor

X, D = ref.gaussian(300, 41, 13)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
on_two_cores = pytest.mark.skipif(_core.default_threads() < 2, reason="it needs two cores")

PRELUDE = """
import ctypes, os, signal, sys, threading, time
import numpy as np

rng = np.random.default_rng(0)
X = rng.standard_normal((5000, 32))

def status(field):
    return int(open("/proc/self/status").read().split(field + ":")[1].split()[0]) << 10

def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.fixture
def run_script(run_python):
    def run(script, *arguments, **environment):
        program = PRELUDE + textwrap.dedent(script)
        result = run_python("-c", program, *arguments, env=os.environ | environment)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def longest_deafness(work, seconds):
    """Repeat the work under a stream of Ctrl-C, of which only one after ``seconds`` is obeyed.

    Times are CPU time, which a busy machine does not stretch.
    """
    heard, is_over = [time.process_time()], threading.Event()

    def hear(*_):
        if not is_over.is_set():
            heard.append(time.process_time())
            if heard[-1] > heard[0] + seconds:
                is_over.set()
                raise KeyboardInterrupt

    def press():  # which it can only do because the call has released the GIL
        while not is_over.wait(0.02):
            os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, hear)
    presser = threading.Thread(target=press)
    presser.start()
    try:
        while True:
            work()
    except KeyboardInterrupt:
        return np.diff([*heard, time.process_time()]).max()
    finally:
        is_over.set()
        presser.join()
        signal.signal(signal.SIGINT, previous)


def rank_deficient_problem():
    left, right = ref.gaussian(2500, 2500, 1200)
    return right[:, :1].T, left @ right.T


@pytest.mark.parametrize(
    ("make_problem", "coder", "seconds"),
    [
        (lambda: (np.broadcast_to(X[0], (10**8, 13)), D), sc.FOCUSS(), 2),
        (lambda: ref.gaussian(1, 6000, 3000), sc.BasisPursuit(), 3),
        (rank_deficient_problem, sc.Ridge(0), 8),
    ],
    ids=["many signals", "one long solve", "a rank-deficient ridge"],
)
def test_coding_hears_ctrl_c_within_a_second(make_problem, coder, seconds):
    signals, atoms = make_problem()
    assert longest_deafness(lambda: sc.encode(signals, atoms, coder, n_threads=2), seconds) < 1


def test_joint_pursuit_handles_sigint_within_one_second():
    signals, atoms = ref.gaussian(6000, 3000, 400)
    coder, labels = sc.LSOMP(200), np.zeros(len(signals))
    assert longest_deafness(lambda: sc.encode(signals, atoms, coder, joint=labels), 2) < 1


def test_a_fit_hears_ctrl_c_within_a_second():
    learner = sc.DictionaryLearning(20, n_iter=10**9, tol=0, n_threads=2)
    assert longest_deafness(lambda: learner.fit(X), 2) < 1


def test_ksvd_on_wide_sparse_signals_handles_sigint_within_one_second():
    signals = sparse.random_array((1000, 2**19), density=2e-5, rng=0)
    learner = sc.KSVD(16, sc.OMP(2), random_state=0)
    assert longest_deafness(lambda: learner.fit(signals), 2) < 1


def test_sparse_pca_start_handles_sigint_within_one_second():
    signals = np.random.default_rng(0).random((2500, 2500))
    assert longest_deafness(lambda: sc.SparsePCA(3).fit(signals), 1.5) < 1


def test_a_regression_hears_ctrl_c_within_a_second():
    table = np.random.default_rng(0).standard_normal((4000, 1500))
    assert (
        longest_deafness(lambda: SparseClassifier().fit(table, table[:, 0] > table[:, 1] ** 3), 2)
        < 1
    )
    # Where all effects are equal, a bound rules out next to nothing.
    equal = np.linalg.qr(table[:, :30])[0]
    assert longest_deafness(lambda: SubsetRegressor(15).fit(equal, equal.sum(axis=1)), 1) < 1


@pytest.mark.parametrize(
    "work",
    [
        "sc.encode(X, X[:64], sc.OMP(3), n_threads=1)",
        "sc.encode(np.broadcast_to(X[0], (10**7, 32)), X[:64], sc.FOCUSS(), n_threads=2)",
        "sc.Dictionary(X)",
        "sc.MOD(8, n_iter=10**9, tol=0, callback=lambda _: time.sleep(0.01)).fit(X)",
    ],
    ids=["short calls", "a long call", "a dictionary", "a callback"],
)
def test_the_process_exits_cleanly_beside_a_daemon_thread(work, run_script):
    run_script(f"""
        import sparsecode as sc

        def work():
            while True:
                {work}

        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        sc.MOD
        sys.modules["slow_exit"] = SlowExit()
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.3)
    """)


@on_linux
@pytest.mark.parametrize("first_import", ["from sparsecode import encode", "import sparsecode", ""])
def test_a_fork_after_another_library_used_openmp(first_import, run_script):
    run_script(f"""
        {first_import}
        idle = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
        ctypes.CDLL("libgomp.so.1").GOMP_parallel(idle, None, 2, 0)

        def code():
            import sparsecode as sc
            one, two = (sc.encode(X, X[:64], sc.OMP(3), n_threads=n) for n in (1, 2))
            assert (one != two).nnz == 0

        in_child(lambda: (code(), in_child(code), code()))
    """)


SLOW_GRAM_MATRIX = """
        import sparsecode as sc

        atoms = sc.Dictionary(rng.standard_normal((5000, 1000), np.float32))
        signals = np.array(atoms)[:100]

        def code():
            codes = sc.encode(signals, atoms, sc.Lasso(500.0), n_threads=1)
            assert codes.indices.tolist() == [*range(100)]

        def after_cpu_seconds(seconds, action):
            signal.signal(signal.SIGPROF, lambda *_: action())
            signal.setitimer(signal.ITIMER_PROF, seconds)
"""


@on_linux
@pytest.mark.parametrize(
    "script",
    [
        """
        maker = threading.Thread(target=code)
        maker.start()
        while time.clock_gettime(time.pthread_getcpuclockid(maker.ident)) < 0.06:
            time.sleep(0.002)
        in_child(code)
        """,
        """
        def stop():
            waiter.start()
            time.sleep(0.05)
            raise KeyboardInterrupt

        waiter = threading.Thread(target=code)
        after_cpu_seconds(0.03, stop)
        try:
            code()
            sys.exit("the call was not cancelled")
        except KeyboardInterrupt:
            waiter.join()
        """,
        """
        after_cpu_seconds(0.03, code)
        code()
        """,
    ],
    ids=["is left behind by a fork", "is cancelled", "is re-entered"],
)
def test_no_one_waits_for_a_gram_matrix_whose_maker(script, run_script):
    run_script(SLOW_GRAM_MATRIX + "        signal.alarm(120)" + script)


@on_linux
@pytest.mark.parametrize(
    ("problem", "block_entries"),
    [
        (  # Rounding misleads float32, so all threads at once ask for a Gram matrix in double.
            "D = 1 + rng.standard_normal((5000, 32), 'f') / 1000; X = D[:2048] + D[-2048:]; "
            "coder = sc.OMP(8); D = sc.Dictionary(D); sc.encode(X, D, sc.MP(8), n_threads=1)",
            64 * 5000,
        ),
        (  # Too few signals to repay a Gram matrix, and all ask for the same rows.
            "D = rng.standard_normal((16000, 512), 'f'); X = np.tile(D[0] * D[1], (60, 1)); "
            "coder = sc.Lasso(20.0)",
            0,
        ),
    ],
    ids=["the matrix in double", "single rows"],
)
def test_threads_share_what_they_work_out_from_the_atoms(problem, block_entries, run_script):
    script = f"""
        import sparsecode as sc
        {problem}
        before = status("VmRSS")
        sc.encode(X, D, coder, n_threads=int(sys.argv[1]))
        print(status("VmHWM") - before)
    """
    # A thread's own block is its signals' correlations with the atoms, in both precisions.
    on_2, on_32 = (int(run_script(script, n)) - n * block_entries * (4 + 8) for n in (2, 32))
    assert on_32 < 1.3 * on_2


@on_linux
def test_every_failed_allocation_gives_its_size(run_script, tmp_path):
    Image.new("RGB", (6000, 6000)).save(tmp_path / "large.png", compress_level=1)
    messages = run_script(
        """
        import resource
        import sparsecode as sc

        wide, plane = rng.standard_normal((2500, 2500)), np.zeros((3000, 3000), "f")
        jobs = [
            lambda: sc.MOD(5000, sc.OMP(1), n_iter=1, n_threads=1).fit(X),
            lambda: sc.encode(X, X, sc.Threshold(0), n_threads=1),
            lambda: sc.encode(wide[0], wide, sc.Ridge(), n_threads=1),
            lambda: sc.vision.DenseSIFT(step=2).extract(plane),
            lambda: sc.datasets.ImageFiles(sys.argv[1:])[0],
        ]
        sc.MOD, sc.vision
        for job in jobs:
            for room in (30, 70, 110, 150):
                resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + (room << 20), -1))
                try:
                    job()
                except MemoryError as error:
                    print(repr(str(error)))
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    """,
        tmp_path / "large.png",
    ).splitlines()
    assert len(messages) >= 16
    assert all(re.search(r"(need|least|allocate) [\d.]+ [KMG]iB", line) for line in messages), (
        messages
    )


@on_linux
@pytest.mark.skipif(not _core.has_threads(), reason="it needs OpenMP")
@pytest.mark.parametrize(("thread_count", "environment"), [(200, {}), (3, {"OMP_STACKSIZE": "1G"})])
def test_thread_creation_failure_raises_memory_error(thread_count, environment, run_script):
    output = run_script(
        """
        import resource
        import sparsecode as sc

        expected = sc.encode(X, X[:9], sc.OMP(1), n_threads=1)
        resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + (60 << 20), -1))
        try:
            sc.encode(X, X[:9], sc.OMP(1), n_threads=int(sys.argv[1]))
        except MemoryError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        assert (sc.encode(X, X[:9], sc.OMP(1), n_threads=2) != expected).nnz == 0
    """,
        thread_count,
        **environment,
    )
    assert f"cannot start n_threads={thread_count} threads" in output


def thread_settings():
    return [library["num_threads"] for library in threadpool_info()]


@on_two_cores
def test_calls_that_overlap_leave_the_thread_settings_as_they_were():
    first_is_in, second_is_in, first_is_out = (threading.Event() for _ in range(3))

    def first():
        map_on_threads(lambda _: (first_is_in.set(), second_is_in.wait()), [0], 1)
        first_is_out.set()

    def second():
        first_is_in.wait()
        map_on_threads(lambda _: (second_is_in.set(), first_is_out.wait()), [0], 1)

    before = thread_settings()
    with ThreadPoolExecutor(4) as pool:
        for future in [pool.submit(first), pool.submit(second)]:
            future.result()
        assert thread_settings() == before
        [*pool.map(lambda _: SparseRegressor().fit(X, X[:, 0] + X[:, 1] ** 2), range(40))]
    assert thread_settings() == before


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_worker_in_this_process_is_left_as_it_was(stripes):
    from distributed import Client

    model = sc.vision.ImageClassifier(n_atoms=8).fit(*stripes)
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with Client(processes=False, n_workers=1, threads_per_worker=1, **options) as client:
        before = client.submit(thread_settings, pure=False).result()
        model.predict(stripes[0])
        assert client.submit(thread_settings, pure=False).result() == before


IMAGE_WORK = """
        from threadpoolctl import threadpool_info
        from sparsecode import _core
        from sparsecode.vision.streaming import Workers

        together = threading.Barrier(2, timeout=20)

        def look(image):
            together.wait()
            pools = [lib for lib in threadpool_info() if lib.get("threading_layer") != "openmp"]
            return len(os.sched_getaffinity(0)), {lib["num_threads"] for lib in pools}

        for n_cpus, limits in Workers(None, verbose=False).map(look, [0] * 8, ""):
            assert n_cpus >= 2 and limits == {1}, (n_cpus, limits)
            assert _core.default_threads() >= 2
"""


@on_linux
@on_two_cores
@pytest.mark.parametrize("first", ["sparsecode", "sklearn.cluster"])
def test_image_work_has_all_cores_when_openmp_binds_threads(first, run_script):
    run_script(f"\n        import {first}" + IMAGE_WORK, OMP_PROC_BIND="true")


@on_two_cores
def test_image_work_has_all_cores_beside_an_openblas_built_on_openmp(run_script):
    library = next(Path("/usr/lib").glob("*/openblas-openmp/libopenblas.so.0"), None)
    if library is None:
        pytest.skip("it needs Debian's libopenblas0-openmp")
    run_script("\n        blas = ctypes.CDLL(sys.argv[1])" + IMAGE_WORK, library)
