"""Python threads for work whose parts release the GIL."""

import atexit
import contextvars
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from sparsecode import _core
from sparsecode._validation import thread_count
from sparsecode.parallel.affinity import on_all_places

_POLL_SECONDS = 0.05
_BACKGROUND_THREAD_NAME = "sparsecode-interruptible"


@cache
def _libraries() -> tuple[ThreadpoolController, ThreadpoolController]:
    """Return the libraries whose thread limit is the process's, and those where it is a thread's.

    A BLAS that is built on OpenMP is in neither group, as it follows OpenMP's limit.
    """
    loaded = ThreadpoolController()
    blas = loaded.select(user_api="blas")
    own_pools = [lib["filepath"] for lib in blas.info() if lib.get("threading_layer") != "openmp"]
    return blas.select(filepath=own_pools), loaded.select(user_api="openmp")


class _BlasLimit:
    """Of calls that overlap, only the first limits BLAS: another would save and restore the 1."""

    def __init__(self) -> None:
        self._owner = threading.Lock()
        self._limit: Any = None

    @contextmanager
    def to_one_thread(self) -> Iterator[None]:
        owner = self._owner
        with ExitStack() as stack:
            if owner.acquire(blocking=False):
                stack.callback(owner.release)
                stack.callback(setattr, self, "_limit", None)
                self._limit = stack.enter_context(_libraries()[0].limit(limits=1))
            yield

    def lift_after_fork(self) -> None:
        if self._limit is not None:
            self._limit.restore_original_limits()
        self._owner, self._limit = threading.Lock(), None


_BLAS = _BlasLimit()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_BLAS.lift_after_fork)


def run_on_one_core(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run one of several tasks that share the cores, and leave its thread as it was."""
    with _BLAS.to_one_thread(), _libraries()[1].limit(limits=1), on_all_places():
        return function(*arguments)


def pool_size(n_threads: int | None) -> int:
    return thread_count(n_threads) or _core.default_threads()


@contextmanager
def thread_pool(n_threads: int | None) -> Iterator[Callable[..., Future[Any]]]:
    """Yield the ``submit`` of a pool that has the cores to itself. An error drops its queue."""
    executor = ThreadPoolExecutor(pool_size(n_threads))
    with _BLAS.to_one_thread():
        try:
            yield lambda *task: executor.submit(run_on_one_core, *task)
        finally:
            executor.shutdown(wait=False, cancel_futures=True)


def map_on_threads(
    function: Callable[[Any], Any], items: Iterable[Any], n_threads: int | None
) -> list[Any]:
    with thread_pool(n_threads) as submit:
        futures = [submit(function, item) for item in items]
        return [wait_for_result(future) for future in futures]


def wait_for_result[T](future: Future[T]) -> T:
    """Return the result of ``future``, and let signal handlers run meanwhile."""
    # A signal that is delivered to another thread does not end a wait with no timeout.
    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()


def run_interruptibly[T](function: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Call ``function``, which must release the GIL, so that Ctrl-C does not wait for it.

    Signal handlers run only in the main thread, between bytecodes, so that thread hands the call
    to another. LAPACK cannot be cancelled: an interrupted call finishes in the background, and its
    result is dropped. It must therefore write to nothing that outlives the caller.
    """
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments, **options)
    future: Future[T] = Future()
    openmp_limits = [(library, library.num_threads) for library in _libraries()[1].lib_controllers]

    def run_function() -> None:
        try:
            for library, limit in openmp_limits:
                library.set_num_threads(limit)
            future.set_result(function(*arguments, **options))
        except BaseException as error:
            future.set_exception(error)

    # The context carries np.errstate.
    context = contextvars.copy_context()
    threading.Thread(
        target=run_function, name=_BACKGROUND_THREAD_NAME, daemon=True, context=context
    ).start()
    return wait_for_result(future)


@atexit.register
def _join_interrupted_calls() -> None:
    """Wait for background calls, as OpenBLAS crashes or hangs if it is unloaded during one.

    A script that ends in an uncaught KeyboardInterrupt need not wait: Python then kills the process
    with SIGINT, and no library is unloaded.
    """
    if isinstance(getattr(sys, "last_exc", None), KeyboardInterrupt) and not hasattr(sys, "ps1"):
        return
    for thread in threading.enumerate():
        if thread.name == _BACKGROUND_THREAD_NAME:
            thread.join()
