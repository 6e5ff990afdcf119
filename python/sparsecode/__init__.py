"""Fast, checked sparse coding and dictionary learning.

Signals are rows of ``X``, atoms are rows of ``D``, and ``X ≈ codes @ D``.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sparsecode.parallel import affinity as _affinity

if _affinity.IS_BINDING:
    # OpenMP counts this thread's CPUs once, on loading or when first asked, and then pins it.
    with _affinity.on_all_places():
        import_module(f"{__name__}._core").default_threads()

# Names load on first use, so that coding never waits for scikit-learn, nor --help for NumPy.
_SUBMODULES = ("convolutional", "datasets", "graph", "plot", "regression", "vision")
_NAMES_BY_MODULE = {
    "encoding": "Dictionary encode",
    "estimator": "SparseCoder",
    "learners": "KSVD MOD Archetypes DictionaryLearning KMeans SparsePCA SphericalKMeans "
    "dct_dictionary",
    "classifiers": "FDDL SRC",
    "restore": "NoiseModel deblur denoise estimate_noise inpaint",
    "io.models": "load save",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}


def _coders() -> dict[str, type]:
    base = import_module(f"{__name__}.coders").Coder
    kinds = [base, *base.__subclasses__()]
    return {kind.__name__: kind for kind in kinds if kind.__module__ == base.__module__}


if TYPE_CHECKING:
    from sparsecode import convolutional as convolutional
    from sparsecode import datasets as datasets
    from sparsecode import graph as graph
    from sparsecode import plot as plot
    from sparsecode import regression as regression
    from sparsecode import vision as vision
    from sparsecode.classifiers import *
    from sparsecode.coders import *
    from sparsecode.encoding import Dictionary as Dictionary
    from sparsecode.encoding import encode as encode
    from sparsecode.estimator import SparseCoder as SparseCoder
    from sparsecode.io.models import load as load
    from sparsecode.io.models import save as save
    from sparsecode.learners import *
    from sparsecode.restore import *

    __version__: str
else:

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return import_module(f"{__name__}.{name}")
        if name == "__version__":
            return import_module(f"{__name__}._core").version()
        if name == "__all__":
            return [*_coders(), *_MODULE_OF]
        if name in _MODULE_OF:
            globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        elif name[:1].isupper() and name in _coders():
            globals()[name] = _coders()[name]
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]


def __dir__() -> list[str]:
    # help() and inspect.getmembers() load every listed name, and matplotlib is optional.
    submodules = [name for name in _SUBMODULES if name != "plot" or find_spec("matplotlib")]
    return sorted([*_coders(), *_MODULE_OF, *submodules, "__version__"])
