"""Damaged and hostile files get a ValueError that names them, and claim little memory.

For a longer search: python test_damaged_files.py READER SECONDS
"""

import gzip
import io
import itertools
import json
import struct
import sys
import tempfile
import time
import tracemalloc
import warnings
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

import sparsecode as sc

X = np.random.default_rng(0).standard_normal((12, 3))
ODD_VALUES = [None, -1, 2**70, "", [], {}, [[]], {"array": 0}, {"tuple": "ab"}, {"scalar": 1}]


def saved(model):
    with tempfile.TemporaryDirectory() as folder:
        sc.save(model, Path(folder) / "model")
        return (Path(folder) / "model").read_bytes()


def unzip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def forged(model, *arrays):
    checksum = zlib.crc32(json.dumps([model, [*map(zlib.crc32, arrays)]]).encode())
    description = json.dumps({"format": 1, "checksum": checksum, "model": model})
    return zipped({"model.json": description} | {f"{i}.npy": a for i, a in enumerate(arrays)})


def npy(shape, descr="<f8", data=b""):
    header = {"shape": shape, "descr": descr, "fortran_order": False}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue() + data


def mat(samples, labels, **options):
    savemat(file := io.BytesIO(), {"other": 1, "fea": samples, "gnd": labels}, **options)
    return file.getvalue()


MATS = [
    mat(X[:3], np.uint8([1, 2, 2])),
    mat(sparse.csc_array(X[:3] > 0), np.array(["ab", "c", ""], object)),
    mat(sparse.csc_array(X[:2] * 1j), ["ab", "cd"]),
    mat(X[:3], [1, 2, 2], do_compression=True),
    mat(X[:3], [1, 2, 2], format="4"),
]
IDX = struct.pack(">4B3I", 0, 0, 8, 3, 2, 3, 4) + bytes(range(24))
MODELS = [
    saved(sc.KSVD(2, n_iter=1, random_state=np.random.RandomState(0)).fit(X)),
    saved(sc.graph.GraphPropagation().fit(X, np.array(["a", "b"] * 6, object))),
    saved(sc.SparseCoder(sc.Dictionary(X))),
]
READERS = {
    "model": (sc.load, MODELS),
    "idx": (sc.datasets.load_idx, [IDX, gzip.compress(IDX)]),
    "cifar": (sc.datasets.load_cifar, [bytes(2 * 3073), bytes(3074)]),
    "mat": (sc.datasets.load_mat, MATS),
}


def damage(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(content) + 1)
        pieces = [rng.bytes(1), rng.bytes(4), b"\xff" * 4, b"\0" * 4, b"9" * 9, b""]
        piece = pieces[rng.integers(len(pieces))]
        content[at : at + rng.choice([len(piece), len(piece), 0, 1, len(content)])] = piece
    return bytes(content)


def damage_inside(model, rng):
    """Change one array or one value, and get past every checksum."""
    members = unzip(model)
    description = json.loads(members["model.json"])
    del description["checksum"]
    if rng.random() < 0.3:
        name = f"{rng.integers(len(members) - 1)}.npy"
        members[name] = damage(members[name][:128], rng) + members[name][128:]
    else:
        node, key = description, "model"
        while isinstance(node[key], list | dict) and node[key] and rng.random() < 0.93:
            node = node[key]
            key = [*(node if isinstance(node, dict) else range(len(node)))][rng.integers(len(node))]
        node[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    return zipped(members | {"model.json": json.dumps(description)})


def refusal(read, content, path):
    """Return the message, or None if the file was read."""
    path.write_bytes(content)
    tracemalloc.start()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            read(path)
    except ValueError as error:
        message = str(error)
    else:
        message = None
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert message is None or path.name in message
    assert peak < 32 << 20
    return message


def is_refused(reader, seed, path):
    rng = np.random.default_rng(seed)
    read, samples = READERS[reader]
    change = damage_inside if reader == "model" and seed % 2 else damage
    return refusal(read, change(samples[rng.integers(len(samples))], rng), path) is not None


@pytest.mark.parametrize("reader", READERS)
def test_random_damage(reader, tmp_path):
    assert sum(is_refused(reader, seed, tmp_path / "file") for seed in range(200)) > 50


def test_no_flipped_bit_gives_another_model(tmp_path):
    whole = saved(sc.Dictionary(X[:2]))
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        if refusal(sc.load, flipped, tmp_path / "file") is None:
            np.testing.assert_array_equal(sc.load(tmp_path / "file").atoms, X[:2])


def compressed(whole, damaged):
    """Compress a damaged file's variables, so that their checksums hold."""
    parts, at = [damaged[:128]], 128
    while at < len(whole):
        end = at + 8 + struct.unpack_from("=I", whole, at + 4)[0]
        packed = zlib.compress(damaged[at:end])
        parts.append(struct.pack("=2I", 15, len(packed)) + packed)
        at = end
    return b"".join(parts)


@pytest.mark.parametrize("whole", MATS[:3], ids=["dense", "cells", "complex"])
def test_no_wrong_byte_in_a_matlab_file_crashes_its_reader(whole, tmp_path):
    read, path = sc.datasets.load_mat, tmp_path / "file"
    assert refusal(read, whole, path) is refusal(read, compressed(whole, whole), path) is None
    for at, byte in itertools.product(range(124, len(whole)), (0, 8, 14, 0x49, 0xFF)):
        damaged = whole[:at] + bytes([byte]) + whole[at + 1 :]
        refusal(read, compressed(whole, damaged) if at % 2 else damaged, path)


ATOMS = unzip(MODELS[2])
HOSTILE_MODELS = {
    "altered after": zipped(ATOMS | {"0.npy": npy((12, 3), data=(2 * X).tobytes())}),
    "was altered": zipped(
        ATOMS | {"model.json": ATOMS["model.json"].replace(b'threads", null', b'threads", 9')}
    ),
    "checksum": zipped(ATOMS | {"model.json": ATOMS["model.json"].replace(b"checksum", b"other")}),
    "format version 3": zipped({"model.json": '{"format": 3}'}),
    "not an estimator": forged({"object": ["subprocess.Popen", {"dict": []}]}),
    "conftest.A is not": forged({"object": ["sklearn.conftest.A", {"dict": []}]}),
    "holds a list": forged([]),
    "compressed": zipped(ATOMS | {"0.npy": bytes(40 << 20)}, zipfile.ZIP_DEFLATED),
    "shape (1000000000,)": forged({"array": 0}, npy((10**9,))),
    "shape (1000000001,)": forged({"objects": [{"array": 0}]}, npy((10**9 + 1,), "<U0")),
    "no list of items": forged({"tuple": {"array": 0}}, npy((10**9, 0))),
    "allow_pickle": forged({"array": 0}, npy((1,), "|O", bytes(8))),
    "pointers that decrease": forged(
        {"csr": [{"tuple": [[], [], [0, 10**9, 0]]}, {"tuple": [2, 2]}]}
    ),
    "recursion": zipped({"model.json": "[" * 100_000}),
    "random state": forged({"random_state": {"tuple": ["MT19937", [1] * 624, 10**9]}}),
    "damaged": forged([{"dictionary": {"array": 0}}] * 999, npy((99, 99), data=bytes(8 * 99**2))),
}


@pytest.mark.parametrize("message", HOSTILE_MODELS)
def test_hostile_models(message, tmp_path):
    assert message in refusal(sc.load, HOSTILE_MODELS[message], tmp_path / "file")


def test_idx_memory_follows_neither_the_header_nor_the_compression(tmp_path):
    for content, message in (
        (gzip.compress(IDX + bytes(64 << 20), 1), "too many"),
        (struct.pack(">4BI", 0, 0, 8, 1, 2**31), "too few"),
        (struct.pack(">4B2I", 0, 0, 8, 2, 2**31, 2**31), "limit of 8 GiB"),
    ):
        assert message in refusal(sc.datasets.load_idx, content, tmp_path / "file")


if __name__ == "__main__":
    end = time.monotonic() + float(sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        for seed in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(200)):
            try:
                is_refused(sys.argv[1], seed, Path(folder) / "file")
            except Exception as error:
                print(f"seed {seed}: {error!r}", flush=True)
    print(f"{seed - 199} files")
