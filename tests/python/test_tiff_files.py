"""TIFF layouts and tags, with tifffile and Pillow as the references."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from image_samples import EXIF_IFD, GPS_IFD, GRADIENT, NOISE, ORIENTATION, copy_file, write_file
from PIL import Image, ImageOps

import sparsecode as sc
from sparsecode.cli import main
from sparsecode.io.image_files import check_lossless, read_pages, tiff_writing
from sparsecode.io.images import to_array

GREY = GRADIENT[..., 0]
GEOTIFF_TAGS = [
    (33550, "d", 3, (30, 30, 0), True),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633), True),
    (42113, "s", 0, "-9999", True),
]


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_tiff(pixels, **options):
    tifffile.imwrite("in.tif", pixels, **options)
    return "in.tif"


def apply_orientation(pixels, orientation):
    """Orient the indices of the pixels by Pillow."""
    height, width = pixels.shape[:2]
    indices = Image.fromarray(np.arange(height * width, dtype=np.int32).reshape(height, width))
    indices.getexif()[ORIENTATION] = orientation
    return pixels.reshape(height * width, -1)[np.asarray(ImageOps.exif_transpose(indices))]


@settings(max_examples=200)
@given(
    seed=st.integers(0, 2**32),
    dtype=st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]),
    channel_count=st.integers(1, 6),
    is_rgb=st.booleans(),
    is_planar=st.booleans(),
    compression=st.sampled_from([None, "zlib", "lzw", "lzma", "zstd", "packbits"]),
    orientation=st.integers(1, 8),
    page_count=st.integers(1, 3),
    byteorder=st.sampled_from("<>"),
    tile=st.sampled_from([None, (16, 16)]),
)
def test_random_layout_survives_command(
    seed, dtype, channel_count, is_rgb, is_planar, compression, orientation, page_count, **options
):
    rng = np.random.default_rng(seed)
    shape = (page_count, *rng.integers(1, 20, 2), channel_count)
    if dtype[0] == "f":
        pages = rng.normal(0, 100, shape).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        pages = rng.integers(max(limits.min, -(2**50)), min(limits.max, 2**50), shape).astype(dtype)
    options |= {
        "photometric": "rgb" if is_rgb and channel_count > 2 else "minisblack",
        "planarconfig": None if channel_count == 1 else "separate" if is_planar else "contig",
        "metadata": {} if shape[2] > 1 else None,  # tifffile would drop a width of 1.
        "extratags": [(ORIENTATION, "H", 1, orientation, False)],
    }
    stored = pages[..., 0] if channel_count == 1 else np.moveaxis(pages, 3, 1 if is_planar else 3)
    with tempfile.TemporaryDirectory() as directory:
        source, target = f"{directory}/in.tif", f"{directory}/out.tif"
        tifffile.imwrite(source, stored, compression=compression, **options)
        with tifffile.TiffFile(copy_file(source, target)) as file:
            assert file.asarray().size == pages.size
            for page, expected in zip(file.pages, pages, strict=True):
                actual = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, 2)
                assert page.tags.valueof("Orientation", 1) == 1
                np.testing.assert_array_equal(
                    actual.reshape(*actual.shape[:2], -1),
                    apply_orientation(expected, orientation),
                    strict=True,
                )


@pytest.mark.parametrize("bit_count", [1, 2, 4, 9, 11, 13, 15])
def test_packed_samples_are_stretched_or_keep_depth(bit_count):
    white = 2**bit_count - 1
    samples = np.rint(GREY / 255 * white).astype("u1" if bit_count < 8 else "u2")
    expected = samples * np.uint8(255 // white) if bit_count < 8 else samples
    path = write_tiff(samples, bitspersample=bit_count)
    np.testing.assert_array_equal(tifffile.imread(copy_file(path, "out.tif")), expected)
    np.testing.assert_allclose(sc.datasets.load_image("out.tif")[..., 0], samples / white, 1e-6)


def test_jpeg_compressed_page_is_oriented_once():
    path = write_tiff(GRADIENT, compression="jpeg", extratags=[(ORIENTATION, "H", 1, 6, True)])
    np.testing.assert_allclose(to_array(path), np.rot90(GRADIENT, -1).astype(int), atol=10)


@pytest.mark.parametrize("mode", ["P", "PA", "YCbCr", "LAB"])
def test_other_color_space_is_read_as_rgb(mode):
    image = Image.fromarray(GRADIENT).convert("P" if mode == "PA" else mode).convert(mode)
    image.save("in.tif", icc_profile=None)
    expected = np.asarray(image.convert("RGB"), int)
    np.testing.assert_allclose(to_array(copy_file("in.tif", "out.tif"))[..., :3], expected, atol=2)


def test_deep_color_map_keeps_samples_and_map():
    colormap = np.tile(np.arange(65536, dtype=np.uint16)[::-1], (3, 1))
    path = write_tiff(GREY * np.uint16(3), photometric="palette", colormap=colormap)
    with tifffile.TiffFile(copy_file(path, "out.tif")) as file:
        np.testing.assert_array_equal(file.asarray(), GREY * np.uint16(3), strict=True)
        np.testing.assert_array_equal(file.pages[0].colormap, colormap)


def test_image_in_subdirectory_replaces_thumbnail():
    with tifffile.TiffWriter("in.dng") as writer:
        writer.write(GRADIENT[::8, ::8], subfiletype=1, subifds=1, metadata=None)
        writer.write(GREY, metadata=None)
    np.testing.assert_array_equal(to_array("in.dng"), GREY)


@pytest.mark.parametrize("channel_count", [2, 4, 6])
def test_data_channels_are_all_denoised(channel_count):
    clean = np.stack([10.0 * GREY + 500] * channel_count)
    noisy = np.random.default_rng(0).normal(clean, 100).astype(np.uint16)
    path = write_tiff(noisy, photometric="minisblack", planarconfig="separate")
    assert main(["denoise", path, "out.tif"]) == 0
    for result in (tifffile.imread("out.tif"), np.moveaxis(sc.denoise(path), 2, 0)):
        assert np.std(result - clean, axis=(1, 2)).max() < 40


@pytest.mark.parametrize("byteorder", "<>")
def test_private_tags_are_copied(byteorder):
    tags = [*GEOTIFF_TAGS, (65000, "h", 2, (-1, 7), True), (305, "s", 0, "A scanner", True)]
    path = write_tiff(np.float32(GREY), extratags=tags, byteorder=byteorder, software=False)
    with tifffile.TiffFile(copy_file(path, "out.tif")) as file:
        assert [file.pages[0].tags[code].value for code, *_ in tags] == [tag[3] for tag in tags]


def test_geotiff_as_png_gives_warning():
    pages = read_pages(write_tiff(GREY, extratags=GEOTIFF_TAGS))
    with pytest.warns(UserWarning, match="only TIFF keeps"):
        check_lossless(Path("out.png"), pages)


def test_no_data_pixels_are_kept_and_ignored():
    elevation = np.random.default_rng(0).normal(GREY, 5).astype(np.float32)
    elevation[:, :15] = -9999
    assert main(["denoise", write_tiff(elevation, extratags=GEOTIFF_TAGS), "out.tif"]) == 0
    result = tifffile.imread("out.tif")
    assert (result[:, :15] == -9999).all()
    assert np.std((result - GREY)[:, 15:]) < 2.5


def test_imagej_metadata_and_small_resolution_are_copied():
    metadata = {"axes": "ZCYX", "unit": "um", "Labels": [*"abcdef"], "Info": "A note"}
    colormap = np.uint16(np.outer([0, 256, 0], range(256)))
    stack = np.uint16(np.arange(6).reshape(3, 2, 1, 1) + GREY)
    path = write_tiff(
        stack, imagej=True, resolution=(0.5, 0.25), metadata=metadata, colormap=colormap
    )
    with tifffile.TiffFile(path) as source, tifffile.TiffFile(copy_file(path, "out.tif")) as file:
        assert file.imagej_metadata == source.imagej_metadata
        assert file.pages[0].resolution == (0.5, 0.25)
        np.testing.assert_array_equal(file.pages[0].colormap, colormap)
        np.testing.assert_array_equal(file.asarray(), stack)


def test_ome_metadata_is_copied():
    metadata = {"axes": "ZYX", "PhysicalSizeX": 2.0, "PhysicalSizeXUnit": "µm"}
    path = write_tiff(np.stack([GREY, ~GREY]), ome=True, metadata=metadata)
    with tifffile.TiffFile(path) as source, tifffile.TiffFile(copy_file(path, "out.tif")) as file:
        assert file.ome_metadata == source.ome_metadata


@pytest.mark.parametrize("max_classic_bytes", [100, 10**9])
def test_large_output_is_bigtiff_with_its_exif(max_classic_bytes, monkeypatch):
    monkeypatch.setattr(tiff_writing, "_MAX_CLASSIC_BYTES", max_classic_bytes)
    exif = Image.Exif()
    exif[EXIF_IFD], exif[GPS_IFD] = {0xA432: (18.0, 55.0, 3.5, 5.5)}, {1: "N"}
    Image.fromarray(GRADIENT).save("in.png", exif=exif)
    for source, target in (("in.png", "first.tif"), ("first.tif", "second.tif")):
        with tifffile.TiffFile(copy_file(source, target)) as file:
            assert file.is_bigtiff == (max_classic_bytes == 100)
            assert file.pages[0].tags["GPSTag"].value["GPSLatitudeRef"] == "N"
        with Image.open(target) as image:
            assert image.getexif().get_ifd(EXIF_IFD)[0xA432] == (18, 55, 3.5, 5.5)


@pytest.mark.parametrize("max_classic_bytes", [100, 10**9])
def test_big_endian_copy_keeps_exif(max_classic_bytes, monkeypatch):
    monkeypatch.setattr(tiff_writing, "_MAX_CLASSIC_BYTES", max_classic_bytes)
    exif = Image.Exif()
    exif[EXIF_IFD] = {0x8827: 400}
    Image.fromarray(GREY.astype(">u2")).save("in.tif", exif=exif.tobytes())
    with tifffile.TiffFile(copy_file(copy_file("in.tif", "first.tif"), "second.tif")) as file:
        assert (file.byteorder, file.pages[0].tags["ExifTag"].value["ISOSpeedRatings"]) == (
            ">",
            400,
        )


@pytest.mark.parametrize("compression", [None, "jpeg", "lzw", "packbits"])
def test_truncated_strips_are_rejected(compression):
    content = Path(write_tiff(NOISE, compression=compression, rowsperstrip=16)).read_bytes()
    with pytest.raises(ValueError, match=r"cut\.tif.*truncated"):
        to_array(write_file("cut.tif", content[: len(content) // 2]))


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (GREY * np.uint64(2**55), {}, "64-bit integers"),
        (GREY * np.complex64(1j), {}, "sample type"),
        (GREY, {"photometric": "cfa"}, "CFA"),
    ],
)
def test_unsupported_file_is_not_called_corrupt(pixels, options, cause):
    with pytest.raises(ValueError, match=f"{cause}.*not supported"):
        to_array(write_tiff(pixels, **options))
