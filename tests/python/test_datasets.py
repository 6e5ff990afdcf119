import gzip
import struct
import unicodedata
import zlib

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import sparsecode as sc
from sparsecode.datasets import load_cifar, load_folder, load_idx, load_mat, split_per_class


def turned(pixels):
    image = Image.fromarray(np.rot90(pixels))
    exif = Image.Exif()
    exif[0x0112] = 6
    return image, {"exif": exif}


SAVERS = {
    "rgb.PNG": lambda pixels: (Image.fromarray(pixels).convert("RGB"), {}),
    "rgba.png": lambda pixels: (Image.fromarray(pixels).convert("RGBA"), {}),
    "grey and alpha.png": lambda pixels: (Image.fromarray(pixels).convert("LA"), {}),
    "palette.gif": lambda pixels: (Image.fromarray(pixels).convert("P"), {}),
    "cmyk.tif": lambda pixels: (Image.fromarray(pixels).convert("CMYK"), {}),
    "十六.png": lambda pixels: (Image.fromarray(pixels * np.uint16(257)), {}),
    "deep.pgm": lambda pixels: (Image.fromarray(pixels * np.uint16(257)), {}),
    "big-endian.tif": lambda pixels: (Image.fromarray((pixels * np.uint16(257)).astype(">u2")), {}),
    "float.tif": lambda pixels: (Image.fromarray(pixels / np.float32(255)), {}),
    "turned.png": turned,
    "turned.tif": turned,
    "no extension": lambda pixels: (Image.fromarray(pixels), {"format": "BMP"}),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_way_of_saving_gives_the_same_descriptors(name, grey, tmp_path):
    pixels = grey[100:140, 100:170]
    image, options = SAVERS[name](pixels)
    (tmp_path / "class").mkdir()
    image.save(tmp_path / "class" / name, **options)
    (loaded,), _ = load_folder(tmp_path)
    np.testing.assert_array_equal(
        sc.vision.DenseSIFT().extract(loaded)[0], sc.vision.DenseSIFT().extract(pixels)[0]
    )


def test_an_untidy_folder_is_read_as_the_tidy_one(stripes_folder, stripes, tmp_path):
    for stray in (
        "README.md",
        "down/Thumbs.db",
        "down/._10.png",
        ".git/a.png",
        "down/.cache/a.png",
        "__MACOSX/down/a.png",
    ):
        (stripes_folder / stray).parent.mkdir(parents=True, exist_ok=True)
        (stripes_folder / stray).write_text("not an image")
    (stripes_folder / "down" / "more").mkdir()
    (stripes_folder / "down" / "19.png").rename(stripes_folder / "down" / "more" / "19.PNG")
    (stripes_folder / "down" / "more" / "loop").symlink_to(stripes_folder)
    (stripes_folder / "slant").rename(tmp_path / "elsewhere")
    (stripes_folder / "slant").symlink_to(tmp_path / "elsewhere")
    images, labels = load_folder(stripes_folder)
    np.testing.assert_array_equal([*images], stripes[0])
    np.testing.assert_array_equal(labels, stripes[1])
    np.testing.assert_array_equal([*images[labels == "down"][-2:]], stripes[0][18:20])


def test_accents_name_the_same_class_however_they_are_stored(stripes_folder):
    (stripes_folder / "down").rename(stripes_folder / unicodedata.normalize("NFD", "été"))
    assert "été" in load_folder(stripes_folder)[1]


def test_what_is_left_out_is_reported(stripes_folder):
    (stripes_folder / "empty").mkdir()
    with pytest.warns(UserWarning, match="left out empty"):
        load_folder(stripes_folder)
    with pytest.raises(ValueError, match="empty has no images"):
        load_folder(stripes_folder / "empty")
    with pytest.raises(FileNotFoundError, match="missing"):
        load_folder(stripes_folder / "missing")


def enormous(content):
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:300], "truncated"),
        (lambda content: b"", "damaged"),
        (enormous, "exceeds limit"),
    ],
)
def test_a_bad_image_is_named(spoil, message, stripes_folder):
    file = stripes_folder / "down" / "12.png"
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(ValueError, match=rf"12\.png.*{message}"):
        sc.vision.ImageClassifier(n_atoms=8).fit(*load_folder(stripes_folder))


def test_idx_files(tmp_path):
    images = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    content = struct.pack(">4B3I", 0, 0, 8, 3, 2, 3, 4) + images.tobytes()
    (tmp_path / "images.gz").write_bytes(gzip.compress(content))
    (tmp_path / "labels").write_bytes(struct.pack(">4BI2i", 0, 0, 12, 1, 2, 7, -300))
    loaded, labels = load_idx(tmp_path / "images.gz", tmp_path / "labels")
    np.testing.assert_array_equal(loaded, images)
    assert labels.tolist() == [7, -300]
    (tmp_path / "bytes").write_bytes(struct.pack(">4BI2B", 0, 0, 8, 1, 2, 7, 9))
    labels = load_idx(tmp_path / "images.gz", tmp_path / "bytes")[1]
    assert np.where([True, False], labels, -1).tolist() == [7, -1]
    (tmp_path / "short").write_bytes(content[:-1])
    with pytest.raises(ValueError, match="short: it has too few values"):
        load_idx(tmp_path / "short")


@pytest.mark.parametrize("labels", [[[3], [9]], [[19, 3], [0, 9]]])
def test_cifar_batches(labels, tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    np.hstack([np.uint8(labels), images.transpose(0, 3, 1, 2).reshape(2, -1)]).tofile(
        tmp_path / "data_batch_1.bin"
    )
    (tmp_path / "test_batch.bin").write_bytes(b"short")
    loaded, classes = load_cifar(tmp_path)
    np.testing.assert_array_equal(loaded, images)
    assert classes.tolist() == [3, 9]
    with pytest.raises(ValueError, match=r"test_batch\.bin"):
        load_cifar(tmp_path, train=False)


def test_matlab_files(tmp_path):
    savemat(
        tmp_path / "faces.mat", {"fea": np.eye(3, dtype=np.uint8), "gnd": np.uint8([[1], [2], [2]])}
    )
    samples, labels = load_mat(tmp_path / "faces.mat")
    np.testing.assert_array_equal(samples, np.eye(3))
    assert (labels - 2).tolist() == [-1, 0, 0]
    savemat(tmp_path / "other.mat", {"fea": 1})
    with pytest.raises(ValueError, match="no variable 'gnd'"):
        load_mat(tmp_path / "other.mat")


def test_a_split_takes_the_same_number_from_each_class():
    labels = np.array([*"abcabcaabbcc"])
    train, test = split_per_class(labels, 3, 0)
    assert sorted(labels[train]) == [*"aaabbbccc"]
    assert sorted([*train, *test]) == [*range(12)]
    assert not np.array_equal(train, split_per_class(labels, 3, 1)[0])
    with pytest.raises(ValueError, match="class a has only 4"):
        split_per_class(labels, 5, 0)


def test_one_image_is_read_alike_at_any_depth_and_colour_mode(tmp_path):
    grey = np.arange(0, 240, 20, np.uint8).reshape(3, 4)
    pictures = [Image.fromarray(grey), Image.fromarray(grey * np.uint16(257))]
    for number, picture in enumerate([*pictures, pictures[0].convert("RGBA")]):
        picture.save(file := tmp_path / f"{number}.png")
        np.testing.assert_allclose(sc.datasets.load_image(file), np.dstack([grey / 255] * 3), 1e-6)


@pytest.mark.parametrize("labels", [["cat", "", "horse"], [3, -1, 7]])
def test_mat_cell_array_gives_plain_labels(labels, tmp_path):
    path = tmp_path / "cells.mat"
    savemat(path, {"fea": np.eye(3), "gnd": np.array(labels, object)})
    np.testing.assert_array_equal(sc.datasets.load_mat(path)[1], np.array(labels), strict=True)
    savemat(path, {"fea": np.eye(3), "gnd": np.array([*labels[:2], [1, 2]], object)})
    with pytest.raises(ValueError, match="cell array in 'gnd'"):
        sc.datasets.load_mat(path)
