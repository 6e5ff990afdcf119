"""Saving and loading, as a zip file of NumPy arrays and JSON. Nothing is pickled."""

import inspect
import json
import math
import os
import zipfile
import zlib
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from numpy.dtypes import StringDType
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

import sparsecode  # NoiseModel is loaded on first use, as its package imports this module.
from sparsecode._frames import convert_frame
from sparsecode._labels import attach_labels, get_axis_labels
from sparsecode._text import escape_text
from sparsecode._validation import Array, require_valid_indices
from sparsecode.coders import Coder
from sparsecode.encoding import Dictionary
from sparsecode.io.files import PathLike, replacing

FORMAT_VERSION = 2

_DESCRIPTION = "model.json"
_MAX_DESCRIPTION_BYTES = 64 << 20
_TWISTER_WORDS = 624
# scikit-learn attaches the last three to an estimator for its callbacks, as inside a Pipeline.
_UNSAVED_ATTRIBUTES = {
    "_sklearn_version",
    "_parent_callback_ctx",
    "_skl_callbacks",
    "_skl_callbacks_to_teardown",
}
# What format 1 implied: its image models took 65,535 for the white of every uint16 image.
_FORMAT_1_STATE = {
    f"sparsecode.vision.{name}": {"value_ranges_": {"uint16": (0, 65_535)}}
    for name in ("ImageClassifier", "ImageEncoder")
}
# Classes are saved under their public names, so that they can move between files.
_NAMESPACES = (
    "sparsecode",
    "sparsecode.vision",
    "sparsecode.graph",
    "sparsecode.regression",
    "sparsecode.convolutional",
)


def save(model: Any, path: PathLike) -> None:
    """Save an estimator, a coder, a `Dictionary` or a `NoiseModel`.

    If that fails, an older file stays whole.
    Callbacks are not saved. Stages and splitters from scikit-learn are, if they hold only arrays
    and numbers. A data frame or series is loaded as an array that keeps its labels.
    """
    if not isinstance(model, BaseEstimator | Coder | Dictionary | sparsecode.NoiseModel):
        raise TypeError(
            "model must be an estimator, a coder or a Dictionary, or a NoiseModel, "
            f"got {type(model).__name__}"
        )
    arrays: list[Array] = []
    described = _describe(model, arrays)
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)
        checksum = _checksum(described, archive)
        description = {"format": FORMAT_VERSION, "checksum": checksum, "model": described}
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), json.dumps(description))
        _check_description_size(archive)


def load(path: PathLike) -> Any:
    """Load what `save` wrote. No code in the file is run, and no array can outgrow the file."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_sizes(archive, os.fstat(file.fileno()).st_size)
                description = json.loads(archive.read(_DESCRIPTION))
                if description["format"] <= FORMAT_VERSION:
                    return _read_model(description, archive)
        except MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged bytes
            raise ValueError(
                f"{escape_text(path)} is not a sparsecode model, or is damaged: "
                f"{escape_text(error)}"
            ) from error
    raise ValueError(
        f"{escape_text(path)} has format version {description['format']}, and this sparsecode "
        f"reads up to {FORMAT_VERSION}; upgrade sparsecode to open it"
    )


def _check_description_size(archive: zipfile.ZipFile) -> None:
    if archive.getinfo(_DESCRIPTION).file_size > _MAX_DESCRIPTION_BYTES:
        raise ValueError(f"the model's description is over {_MAX_DESCRIPTION_BYTES >> 20} MiB")


def _check_sizes(archive: zipfile.ZipFile, file_size: int) -> None:
    _check_description_size(archive)
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("its parts are compressed, which save never does")
    if sum(max(member.file_size, member.compress_size) for member in members) > file_size:
        raise ValueError("its parts claim more bytes than it has")


def _array_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    count = sum(name != _DESCRIPTION for name in archive.namelist())
    return [archive.getinfo(f"{number}.npy") for number in range(count)]


def _checksum(described: Any, archive: zipfile.ZipFile) -> int:
    """Tie the parts together. Each has a CRC of its own, but an editor would renew that."""
    crcs = [member.CRC for member in _array_members(archive)]
    return zlib.crc32(json.dumps([described, crcs]).encode())


def _read_model(description: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    if description["checksum"] != _checksum(description["model"], archive):
        raise ValueError("it was altered after it was saved")
    arrays = dict(enumerate(_read_array(archive, member) for member in _array_members(archive)))
    model = _rebuild(description["model"], arrays, description["format"])
    if not isinstance(model, BaseEstimator | Coder | Dictionary | sparsecode.NoiseModel):
        raise ValueError(f"it holds a {type(model).__name__}")
    return model


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if math.prod(shape) * max(dtype.itemsize, 1) != member.file_size - file.tell():
            raise ValueError(f"{member.filename} does not hold an array of shape {shape}")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _class_name(kind: type) -> str:
    foreign = (
        [".".join(kind.__module__.split(".")[:2])] if kind.__module__.startswith("sklearn.") else []
    )
    for namespace in foreign or _NAMESPACES:
        if getattr(import_module(namespace), kind.__name__, None) is kind:
            return f"{namespace}.{kind.__name__}"
    raise TypeError(f"cannot save a {kind.__name__}: it is not part of sparsecode or scikit-learn")


def _is_splitter(kind: type) -> bool:
    """scikit-learn's splitters share no base class, and hold only their options."""
    return hasattr(kind, "split") and hasattr(kind, "get_n_splits")


def _find_class(name: str) -> Any:
    namespace, _, short = name.rpartition(".")
    is_sklearn = namespace in (f"sklearn.{module}" for module in sklearn.__all__)
    if namespace in _NAMESPACES or is_sklearn:
        kind = getattr(import_module(namespace), short)
        if issubclass(kind, BaseEstimator | Coder) or _is_splitter(kind):
            return kind
    raise ValueError(f"{name} is not an estimator")


def _describe(value: Any, arrays: list[Array]) -> Any:
    """Return JSON, in which anything but a plain value or list is ``{kind: content}``."""

    def describe(part: Any) -> Any:
        return _describe(part, arrays)

    if isinstance(value, np.generic):
        return {"scalar": describe(np.asarray(value))}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list):
        return [describe(item) for item in value]
    if isinstance(value, tuple | range):
        return {"tuple": describe([*value])}
    if isinstance(value, dict):
        return {"dict": [describe([*item]) for item in value.items()]}
    if isinstance(value, Dictionary):
        return {"dictionary": describe(attach_labels(value.atoms, value.axis_labels))}
    if isinstance(value, sparsecode.NoiseModel):
        return {"noise_model": describe(vars(value))}
    if isinstance(value, slice):
        return {"slice": describe([value.start, value.stop, value.step])}
    if isinstance(value, np.dtype) and value.kind in "biufcO":
        return {"dtype": value.str}
    if isinstance(value, type) and issubclass(value, np.number | np.bool_):
        return {"scalar_type": np.dtype(value).str}
    if isinstance(value, MetadataRequest):
        return {"metadata_request": describe(_get_requests(value))}
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
        return {"csr": describe([(matrix.data, matrix.indices, matrix.indptr), matrix.shape])}
    if isinstance(value, np.random.RandomState):
        return {"random_state": describe(value.get_state())}
    if isinstance(value, np.random.Generator) and isinstance(value.bit_generator, np.random.PCG64):
        return {"generator": describe(value.bit_generator.state)}
    if isinstance(value, BaseEstimator | Coder) or _is_splitter(type(value)):
        state = {name: None if name == "callback" else part for name, part in _state(value).items()}
        return {"object": [_class_name(type(value)), describe(state)]}
    if isinstance(value, type) and _is_splitter(value):  # as RepeatedKFold holds KFold
        return {"class": _class_name(value)}
    if not hasattr(value, "__array__"):
        raise TypeError(f"cannot save a model that holds a {type(value).__name__}")
    array = np.asarray(value)
    if (axis_labels := get_axis_labels(value)) is not None:
        if array.dtype == object:
            with suppress(TypeError):  # Strings, such as the labels of groups, stay objects.
                array = convert_frame("value", value)
        return {"labeled": describe([array, axis_labels])}
    if isinstance(array.dtype, StringDType):  # NumPy would pickle it.
        options = {"na_object": array.dtype.na_object} if hasattr(array.dtype, "na_object") else {}
        return {"strings": describe([array.astype(object), options])}
    if array.dtype == object:
        return {"objects": describe(array.tolist())}
    arrays.append(array)
    return {"array": len(arrays) - 1}


def _rebuild(described: Any, arrays: dict[int, Array], version: int) -> Any:
    """Undo `_describe`. Each array is used up, so that a file cannot ask for many copies of one."""
    if isinstance(described, list):
        return [_rebuild(item, arrays, version) for item in described]
    if not isinstance(described, dict):
        return described
    ((kind, content),) = described.items()
    if kind == "array":
        return arrays.pop(content)
    if kind in ("tuple", "dict", "objects") and not isinstance(content, list):
        raise ValueError(f"its {kind} has no list of items")
    parts = _rebuild(content, arrays, version)
    if kind == "object" and version == 1:
        parts[1] |= _FORMAT_1_STATE.get(parts[0], {})
    return _BUILDERS[kind](parts)


def _build_object(content: list[Any]) -> Any:
    kind, state = _find_class(content[0]), dict(content[1].items())
    for name in state:
        # __setstate__ may call the instance's methods, so the file must not replace one.
        if inspect.isfunction(inspect.getattr_static(kind, name, None)):
            raise ValueError(f"it replaces the method {name} of {kind.__name__}")
    instance = kind.__new__(kind)
    if not isinstance(instance, BaseEstimator):
        vars(instance).update(state)
    elif kind.__module__.startswith("sklearn."):
        instance.__setstate__({**state, "_sklearn_version": sklearn.__version__})
    else:
        instance.__setstate__(state)
    return instance


def _get_requests(request: MetadataRequest) -> dict[str, dict[str, Any]]:
    """Return the alias of each metadata parameter, for each method that ``request`` covers."""
    return {
        name: part.requests for name, part in vars(request).items() if hasattr(part, "requests")
    }


def _build_metadata_request(requests: dict[str, dict[str, Any]]) -> MetadataRequest:
    request = MetadataRequest(owner="the loaded estimator")
    for method, aliases in _get_requests(request).items():
        for parameter, alias in requests.get(method, {}).items():
            if alias is None:  # add_request would record the default as the user's choice.
                aliases[parameter] = None
            else:
                getattr(request, method).add_request(param=parameter, alias=alias)
    return request


def _build_csr(content: list[Any]) -> sparse.csr_array:
    (values, indices, indptr), shape = content
    matrix = sparse.csr_array((values, indices, indptr), shape=shape)
    require_valid_indices(matrix)
    return matrix


def _build_random_state(state: Any) -> np.random.RandomState:
    random_state = np.random.RandomState()
    if not 0 <= state[2] <= len(state[1]) == _TWISTER_WORDS:  # NumPy would read past its key
        raise ValueError("its random state is invalid")
    random_state.set_state(state)
    return random_state


def _build_generator(state: Any) -> np.random.Generator:
    generator = np.random.Generator(np.random.PCG64())
    generator.bit_generator.state = state
    return generator


_BUILDERS: dict[str, Any] = {
    "scalar": lambda array: array[()],
    "tuple": tuple,
    "dict": dict,
    "dictionary": Dictionary,
    "noise_model": lambda fields: sparsecode.NoiseModel(**fields),
    "csr": _build_csr,
    "random_state": _build_random_state,
    "generator": _build_generator,
    "object": _build_object,
    "class": _find_class,
    "objects": lambda items: np.array(items, dtype=object),
    "strings": lambda content: content[0].astype(StringDType(**content[1])),
    "labeled": lambda content: attach_labels(*content),
    "slice": lambda content: slice(*content),
    "dtype": np.dtype,
    "scalar_type": lambda code: np.dtype(code).type,
    "metadata_request": _build_metadata_request,
}


def _state(value: Any) -> dict[str, Any]:
    """Return what a pickle would keep, which leaves out caches."""
    state = value.__getstate__() if isinstance(value, BaseEstimator) else vars(value)
    return {name: part for name, part in state.items() if name not in _UNSAVED_ATTRIBUTES}
