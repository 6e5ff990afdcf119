"""Checks a MATLAB file's structure before SciPy's reader, which trusts it, is let in.

The names and numbers are those of MathWorks' "MAT-File Format", for level 5.
"""

import io
import math
import struct
import zlib
from collections.abc import Collection, Iterator
from typing import BinaryIO, NamedTuple

_HEADER_BYTES = 128
_TAG_BYTES = 8
# Enough of a variable to hold its flags, its shape and its name.
_START_BYTES = 1024
_MAX_DEPTH = 16
# Types of element
_INT32, _UINT32, _MATRIX, _COMPRESSED = 5, 6, 14, 15
_NUMBER_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13)
_TEXT_TYPES = (1, 2, 4, 16, 17, 18)
# Classes of array
_CELL, _CHAR, _SPARSE, _OPAQUE = 1, 4, 5, 17
_NUMBER_CLASSES = range(6, 16)
_IS_COMPLEX = 0x800


class _Element(NamedTuple):
    kind: int
    content: memoryview


def checked_variables(file: BinaryIO, names: Collection[str]) -> BinaryIO:
    """Return a file of level 5 with only the named variables, checked and uncompressed."""
    file.seek(0)
    header = file.read(_HEADER_BYTES)
    order = "<" if header.endswith(b"IM") else ">"
    parts: list[bytes | memoryview] = [header]
    missing = {name.encode() for name in names}
    rest = memoryview(file.read())
    while missing and rest:
        # Unlike the elements inside them, variables are not padded.
        (kind, content), rest = _split(rest, order, alignment=1)
        start = _inflate(content, _START_BYTES) if kind == _COMPRESSED else content
        name = _name(start[_TAG_BYTES:] if kind == _COMPRESSED else start, order)
        if name not in missing:
            continue
        missing.remove(name)
        if kind == _COMPRESSED:
            size = _TAG_BYTES + struct.unpack_from(f"{order}I", start, 4)[0]
            kind, content = _split(_inflate(content, size, is_whole=True), order)[0]
        _check_matrix(_Element(kind, content), order, name.decode())
        parts += [struct.pack(f"{order}2I", kind, len(content)), content]
    return io.BytesIO(b"".join(parts))


def _inflate(content: memoryview, size: int, *, is_whole: bool = False) -> memoryview:
    stream = zlib.decompressobj()
    plain = stream.decompress(content, size + 1)
    if is_whole and len(plain) > size:
        raise ValueError("a compressed variable is longer than it says")
    return memoryview(plain)


def _split(data: memoryview, order: str, alignment: int = 8) -> tuple[_Element, memoryview]:
    """Return the first element, and what follows it."""
    if len(data) < _TAG_BYTES:
        raise ValueError("it is cut short, or damaged")
    kind, size = struct.unpack_from(f"{order}2I", data)
    if kind >> 16:  # A small element has its size, its type and its content in one tag.
        kind, size, start, end = kind & 0xFFFF, kind >> 16, 4, _TAG_BYTES
    else:
        start, end = _TAG_BYTES, _TAG_BYTES + size + -size % alignment
    if start + size > min(end, len(data)):
        raise ValueError("it is cut short, or damaged")
    return _Element(kind, data[start : start + size]), data[end:]


def _elements(data: memoryview, order: str) -> Iterator[_Element]:
    while data:
        element, data = _split(data, order)
        yield element


def _flags(matrix: memoryview, order: str) -> tuple[int, memoryview]:
    (kind, content), rest = _split(matrix, order)
    if kind not in (_INT32, _UINT32) or len(content) != 8:
        raise ValueError("an array's flags are damaged")
    return struct.unpack_from(f"{order}I", content)[0], rest


def _name(matrix: memoryview, order: str) -> bytes:
    flags, rest = _flags(matrix, order)
    if flags & 0xFF != _OPAQUE:  # which has no shape
        rest = _split(rest, order)[1]
    return bytes(_split(rest, order)[0].content)


def _check_matrix(matrix: _Element, order: str, name: str, depth: int = 0) -> None:
    """Require the very elements that SciPy will read, each of a type that it knows."""
    if matrix.kind != _MATRIX or depth > _MAX_DEPTH:
        raise ValueError(f"{name!r} is damaged")
    if not matrix.content:
        return
    flags, rest = _flags(matrix.content, order)
    array_class, n_parts = flags & 0xFF, 2 if flags & _IS_COMPLEX else 1
    if array_class not in (_CELL, _CHAR, _SPARSE, *_NUMBER_CLASSES):
        raise ValueError(f"{name!r} is damaged, or holds neither numbers nor text")
    sides, rest = _split(rest, order)
    shape = struct.unpack_from(f"{order}{len(sides.content) // 4}I", sides.content)
    parts = [*_elements(_split(rest, order)[1], order)]
    if array_class == _CELL:
        is_sound = len(parts) == math.prod(shape)
        for part in parts:
            _check_matrix(part, order, name, depth + 1)
    elif array_class == _CHAR:
        # MATLAB may store a blank as no bytes, and SciPy fills in as many as the shape asks for.
        is_sound = (
            len(parts) == 1
            and parts[0].kind in _TEXT_TYPES
            and math.prod(side or 1 for side in shape) <= len(parts[0].content) + _START_BYTES
        )
    else:
        n_parts += 2 if array_class == _SPARSE else 0  # its rows and its column starts
        is_sound = len(parts) == n_parts and all(part.kind in _NUMBER_TYPES for part in parts)
    if not is_sound or len(shape) < 2:
        raise ValueError(f"{name!r} is damaged")
