"""Loading labelled images, and splitting them as the papers do."""

import gzip
import math
import os
import re
import unicodedata
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import sparse
lazy from scipy.io import matlab

from sparsecode._text import escape_text
from sparsecode._validation import Array, check_count, require_valid_indices
from sparsecode.io.image_files import check_link, is_image_file
from sparsecode.io.images import to_array, to_pixels
from sparsecode.io.matlab import checked_variables

__all__ = ["load_cifar", "load_folder", "load_idx", "load_image", "load_mat", "split_per_class"]

_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".xls", ".xlsx", ".parquet")
_TRAINING_NAME = re.compile(r"(?<![a-z])train(ing)?(set|data)?(?![a-z])", re.IGNORECASE)
_HELD_OUT_NAME = re.compile(
    r"(?<![a-z])(test(ing)?|val(id(ation)?)?|dev|eval)(set|data)?(?![a-z])", re.IGNORECASE
)
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MAX_IDX_BYTES = 8 << 30
_CIFAR_PIXELS = 3 * 32 * 32


class ImageFiles(Sequence[Array]):
    """Image files that are decoded on access. A slice or an array of indices selects lazily."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self.paths = [(path if isinstance(path, Path) else Path(path)).absolute() for path in paths]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return to_array(self.paths[index])
        return ImageFiles(self.paths[i] for i in np.arange(len(self))[index])

    def __repr__(self) -> str:
        return f"<ImageFiles of {len(self)} images>"


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = [e for e in entries if e.name[0] != "." and e.name not in _SYSTEM_FOLDERS]
    return sorted(visible, key=lambda entry: (_name(entry).casefold(), entry.name))


def _name(entry: os.DirEntry[str]) -> str:
    # macOS stores accents apart from their letters, and other systems joined.
    return unicodedata.normalize("NFC", entry.name)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()  # a loop is no folder


def find_images(folder: str | Path, _seen: set[Path] | None = None) -> Iterator[Path]:
    """Yield the images below a folder, in order. Links are followed, and hidden files skipped."""
    root, seen = Path(folder), set() if _seen is None else _seen
    seen.add(root.resolve())
    for entry in _entries(root):
        if not _is_folder(entry):
            if is_image_file(root / entry.name):
                yield root / entry.name
            elif not Path(entry).suffix:
                check_link(Path(entry), ValueError)
        elif Path(entry).resolve() not in seen:
            yield from find_images(entry.path, seen)


def load_folder(path: str | Path) -> tuple[ImageFiles, Array]:
    """List a folder that has one sub-folder for each class.

    Returns
    -------
    images : ImageFiles
        Decoded on access.
    labels : array of str
        Each image's class: the name of its top sub-folder.
    """
    root = Path(path)
    if not root.is_dir():
        raise FileNotFoundError(f"no such folder: {escape_text(path)}")
    entries = _entries(root)
    for entry in entries:
        check_link(Path(entry), ValueError)
    classes = {
        entry: [*find_images(entry.path, {root.resolve()})]
        for entry in entries
        if _is_folder(entry)
    }
    _check_layout(root, {Path(entry): files for entry, files in classes.items() if files})
    strays = [
        entry.name
        for entry in entries
        if not classes.get(entry) and (entry in classes or is_image_file(Path(entry)))
    ]
    if strays:
        names = ", ".join(strays[:5]) + " and more" * (len(strays) > 5)
        warnings.warn(
            f"{escape_text(path)}: left out {escape_text(names)}, as classes are folders of images",
            stacklevel=2,
        )
    labels = [name for folder, files in classes.items() for name in [_name(folder)] * len(files)]
    return ImageFiles(file for files in classes.values() for file in files), np.array(labels)


def _check_layout(root: Path, classes: dict[Path, list[Path]]) -> None:
    """Refuse folders that are no classes, and say what they seem to be."""
    if not classes:
        raise ValueError(
            f"{escape_text(root)} has no images in sub-folders; {advice_on_classes(root)}"
        )
    training = [folder for folder in classes if _TRAINING_NAME.search(folder.name)]
    held_out = [folder for folder in classes if _HELD_OUT_NAME.search(folder.name)]
    if not (training and held_out):
        return
    # A train is a vehicle too, but then it has no sub-folders, and other classes beside it.
    is_nested = any(file.parent != training[0] for file in classes[training[0]])
    if is_nested or {*training, *held_out} == {*classes}:
        raise ValueError(
            f"{escape_text(training[0])} and {escape_text(held_out[0])} are parts of a data set, "
            f"and no classes; {'pass one of them' if is_nested else advice_on_classes(root)}"
        )


def advice_on_classes(root: Path) -> str:
    """Say how classes are laid out, and name a table that seems to hold the labels."""
    names = [entry.name for entry in _entries(root) if not _is_folder(entry)]
    tables = [name for name in names if name.lower().endswith(_TABLE_SUFFIXES)]
    tables = [name for name in tables if not name.lower().startswith(("readme", "licen"))]
    advice = "it must have one sub-folder for each class"
    if tables:
        advice += (
            f". Labels are not read from a table such as {escape_text(tables[0])}: sort the images "
            "into folders, or pass their paths and labels to ImageClassifier.fit"
        )
    return advice


def load_image(path: str | Path) -> Array:
    """Read one picture as float32 RGB from 0 to 1, of shape (height, width, 3).

    It is upright, whatever its format, depth and colour mode. Transparent parts show white.
    """
    return to_pixels(path, 3)


def load_idx(path: str | Path, labels_path: str | Path | None = None) -> Any:
    """Read an IDX file of the MNIST family, gzipped or not.

    Returns its array, or ``(images, labels)`` if the file of labels is given too.
    """
    if labels_path is not None:
        images, labels = load_idx(path), load_idx(labels_path)
        if len(images) != len(labels):
            raise ValueError(
                f"{escape_text(path)} has {len(images)} images, but {escape_text(labels_path)} has "
                f"{len(labels)} labels"
            )
        # Signed, so that −1 can mark a sample as unlabelled.
        return images, labels.astype(int) if labels.dtype.kind in "iu" else labels
    with Path(path).open("rb") as file:
        try:
            return _read_idx(gzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file)
        except MemoryError as error:
            raise _too_large(path) from error
        except (ValueError, EOFError, OSError, zlib.error) as error:
            raise ValueError(
                f"cannot read IDX file {escape_text(path)}: {escape_text(error)}"
            ) from error


def _too_large(path: str | Path) -> MemoryError:
    size = Path(path).stat().st_size / 2**30
    return MemoryError(
        f"reading {escape_text(path)} needs more memory than is left: at least {size:.3g} GiB"
    )


def _read_idx(file: BufferedIOBase) -> Array:
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES or magic[3] == 0:
        raise ValueError("it does not start with an IDX header")
    dtype = np.dtype(_IDX_TYPES[magic[2]])
    shape = tuple(np.frombuffer(file.read(4 * magic[3]), ">u4", magic[3]).tolist())
    size = math.prod(shape) * dtype.itemsize
    if size > _MAX_IDX_BYTES:
        raise ValueError(f"its shape {shape} is past the limit of {_MAX_IDX_BYTES >> 30} GiB")
    # In pieces, so that memory follows what the file has and not what its header says.
    content = bytearray()
    while len(content) <= size and (piece := file.read(1 << 20)):
        content += piece
    if len(content) != size:
        amount = "few" if len(content) < size else "many"
        raise ValueError(f"it has too {amount} values for the shape {shape}")
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def load_cifar(path: str | Path | Iterable[str | Path], train: bool = True) -> tuple[Array, Array]:
    """Read CIFAR-10 or CIFAR-100 in its binary version, as ``(n, 32, 32, 3)`` pixels and labels.

    ``path`` is a batch file, several, or their folder, of which ``train`` picks one part.
    CIFAR-100 gives its fine labels.
    """
    files = [Path(path)] if isinstance(path, str | Path) else [Path(file) for file in path]
    if len(files) == 1 and files[0].is_dir():
        starts = ("data_batch", "train") if train else ("test",)
        files = [
            Path(entry)
            for entry in _entries(files[0])
            if entry.name.lower().startswith(starts) and entry.name.lower().endswith(".bin")
        ]
    if not files:
        raise ValueError(f"{escape_text(path)} has no CIFAR batches (*.bin)")
    images, labels = zip(*map(_read_cifar_batch, files), strict=True)
    return np.concatenate(images), np.concatenate(labels)


def _read_cifar_batch(path: Path) -> tuple[Array, Array]:
    content = np.fromfile(path, np.uint8)
    for n_labels, n_classes in ((1, 10), (2, 100)):
        if content.size and content.size % (n_labels + _CIFAR_PIXELS) == 0:
            records = content.reshape(-1, n_labels + _CIFAR_PIXELS)
            if records[:, :n_labels].max() < n_classes:
                planes = records[:, n_labels:].reshape(-1, 3, 32, 32)
                return planes.transpose(0, 2, 3, 1), records[:, n_labels - 1].astype(int)
    raise ValueError(
        f"cannot read {escape_text(path)}: it is cut short, or is not a batch of CIFAR's binary "
        "version"
    )


def load_mat(path: str | Path) -> tuple[Array, Array]:
    """Read a MATLAB file that has samples in the rows of ``fea``, and their labels in ``gnd``."""
    with Path(path).open("rb") as file:
        try:
            content = _read_mat(file, ("fea", "gnd"))
        except MemoryError as error:
            raise _too_large(path) from error
        except Exception as error:  # SciPy raises a dozen kinds on damaged bytes
            raise ValueError(
                f"cannot read MATLAB file {escape_text(path)}: {escape_text(error)}"
            ) from error
    if missing := {"fea", "gnd"} - content.keys():
        raise ValueError(
            f"{escape_text(path)} has no variable {min(missing)!r}; it must have 'fea' and 'gnd'"
        )
    samples, labels = content["fea"], content["gnd"]
    if samples.shape[0] != (n_labels := math.prod(labels.shape)):
        raise ValueError(
            f"{escape_text(path)} has {samples.shape[0]} rows in 'fea', but {n_labels} labels in "
            "'gnd'"
        )
    samples, labels = (
        array.toarray() if sparse.issparse(array) else array for array in (samples, labels)
    )
    labels = _unpack_cells(labels, path) if labels.dtype == object else labels.ravel()
    # Signed, so that −1 can mark a sample as unlabelled.
    is_whole = labels.dtype.kind in "iuf" and np.array_equal(labels, np.round(labels))
    return samples, labels.astype(int) if is_whole else labels


def _unpack_cells(cells: Array, path: str | Path) -> Array:
    """Return the labels in a cell array, where SciPy gives each as an array of its own."""
    arrays = [np.asarray(cell) for cell in cells.flat]
    if all(array.dtype.kind == "U" and array.size <= 1 for array in arrays):
        return np.array(["".join(array.flat) for array in arrays], str)
    if all(array.dtype.kind in "biuf" and array.size == 1 for array in arrays):
        return np.array([array.item() for array in arrays])
    raise ValueError(
        f"{escape_text(path)} has a cell array in 'gnd' whose cells are neither all one string nor "
        "all one number"
    )


def _read_mat(file: BinaryIO, names: tuple[str, ...]) -> dict[str, Any]:
    # Only level 5 is read by compiled code. From memory, no read can ask for more than there is.
    is_level_5 = matlab.matfile_version(file)[0] == 1
    checked = checked_variables(file, names) if is_level_5 else BytesIO(file.read())
    content = matlab.loadmat(checked, variable_names=names, spmatrix=False)
    for array in content.values():
        if sparse.issparse(array) and array.format == "csc":
            require_valid_indices(array)
    return content


def split_per_class(
    labels: ArrayLike, n_train: int | float, random_state: Any = None
) -> tuple[Array, Array]:
    """Return sorted train and test indices, with ``n_train`` random samples of each class to train.

    ``n_train`` may also be a fraction of each class.
    """
    labels = np.asarray(labels)
    if labels.ndim != 1:
        raise ValueError(f"labels must be 1-D, got shape {labels.shape}")
    is_fraction = isinstance(n_train, float) and 0 < n_train < 1
    rng = (
        random_state
        if isinstance(random_state, np.random.RandomState)
        else np.random.default_rng(random_state)
    )
    is_train = np.zeros(len(labels), bool)
    classes, sizes = np.unique(labels, return_counts=True)
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes))
    for label, members in zip(classes, groups, strict=False):
        count = (
            max(1, int(n_train * len(members))) if is_fraction else check_count("n_train", n_train)
        )
        if count > len(members):
            raise ValueError(
                f"n_train is {count}, but class {escape_text(label)} has only {len(members)} "
                "samples"
            )
        is_train[rng.permutation(members)[:count]] = True
    return np.flatnonzero(is_train), np.flatnonzero(~is_train)
