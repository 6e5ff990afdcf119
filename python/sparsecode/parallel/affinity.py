"""Seeing past OpenMP's binding of threads to cores.

Asked to bind, GNU OpenMP pins the thread that loads it to the first of its places. Whatever that
thread then starts or loads, another copy of OpenMP included, takes that place for the machine.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
lazy from ctypes import c_int

lazy from threadpoolctl import ThreadpoolController

IS_BINDING = hasattr(os, "sched_setaffinity") and any(
    map(os.environ.get, ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"))
)


@cache
def _whole_machine() -> set[int]:
    """Return the CPUs that this thread has, or that a copy of OpenMP has shared out."""
    cpus = os.sched_getaffinity(0)
    for library in ThreadpoolController().select(user_api="openmp").lib_controllers:
        openmp = library.dynlib
        for place in range(getattr(openmp, "omp_get_num_places", int)()):
            numbers = (c_int * openmp.omp_get_place_num_procs(place))()
            openmp.omp_get_place_proc_ids(place, numbers)
            cpus.update(numbers)
    return cpus


@contextmanager
def on_all_places() -> Iterator[None]:
    """Let the calling thread run on any of OpenMP's places, and then bind it as it was."""
    if not IS_BINDING:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, _whole_machine())
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
