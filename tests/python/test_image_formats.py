"""Unusual, corrupt and unwritable files of the formats other than TIFF."""

import io
import os
import struct
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from image_samples import (
    EXIF_IFD,
    GRADIENT,
    NOISE,
    ORIENTATION,
    SRGB_PROFILE,
    copy_file,
    make_exif_with_thumbnail,
    save_image,
    write_file,
)
from PIL import Image, ImageOps, PngImagePlugin

from sparsecode.io.images import to_array

GREY, DEEP = GRADIENT[..., 0], GRADIENT * np.uint16(256) + 17
XMP = b'<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/>'


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_gain_map_jpeg_gives_base_image():
    linear = np.dstack([GRADIENT / 64, np.ones(GREY.shape)]).astype(np.float16)
    path = write_file("in.jpg", imagecodecs.ultrahdr_encode(linear))
    with Image.open(path) as image, Image.open(copy_file(path, "out.jpg")) as copy:
        np.testing.assert_array_equal(to_array(path), image)
        np.testing.assert_allclose(np.asarray(copy, int), image, atol=6)
        assert b"hdrgm" not in copy.info.get("xmp", b"")


def test_jpeg_preview_is_no_frame():
    preview = Image.fromarray(GRADIENT[::2, ::2])
    path = save_image(GRADIENT, "in.jpg", format="MPO", save_all=True, append_images=[preview])
    assert to_array(path).shape == GRADIENT.shape


@pytest.mark.parametrize(
    ("is_progressive", "ending"),
    [(True, b""), (False, b""), (False, b"\xff\xd9"), (False, bytes(9000))],
    ids=["progressive", "baseline", "end marker", "zeros"],
)
def test_jpeg_with_missing_data_is_rejected(is_progressive, ending):
    content = Path(save_image(NOISE, "in.jpg", progressive=is_progressive)).read_bytes()
    with pytest.raises(ValueError, match=r"cut\.jpg.*truncated"):
        to_array(write_file("cut.jpg", content[: len(content) // 2] + ending))


def test_jpeg_without_end_marker_is_whole():
    content = Path(save_image(NOISE, "in.jpg")).read_bytes()
    np.testing.assert_array_equal(to_array(write_file("a.jpg", content[:-2])), to_array("in.jpg"))


def test_png_with_wrong_checksum_is_rejected():
    content = bytearray(Path(save_image(NOISE, "in.png", compress_level=0)).read_bytes())
    content[-100] ^= 1
    with pytest.raises(ValueError, match=r"corrupt\.png"):
        to_array(write_file("corrupt.png", content))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_xmp_orientation_is_applied_once(suffix):
    path = save_image(GRADIENT, "in.jpg", xmp=XMP)
    with Image.open(path) as image, Image.open(copy_file(path, f"out.{suffix}")) as copy:
        np.testing.assert_array_equal(to_array(path), to_array(image))
        assert ImageOps.exif_transpose(copy).size == GREY.shape
        assert copy.info["xmp"] == XMP.replace(b'"6"', b'"1"')


@pytest.mark.parametrize("orientation", [1, 6])
def test_exif_thumbnail_is_removed(orientation):
    thumbnail = Path(save_image(GRADIENT[::2, ::2], "small.jpg")).read_bytes()
    path = save_image(GRADIENT, "in.jpg", exif=make_exif_with_thumbnail(thumbnail, orientation))
    with Image.open(copy_file(path, "out.jpg")) as copy:
        assert (copy.getexif()[ORIENTATION], copy.getexif().get_ifd(-1)) == (1, {})
    assert thumbnail[-100:] not in Path("out.jpg").read_bytes()


def test_exif_resolution_without_jfif_density_is_kept():
    exif = Image.Exif()
    exif.update({282: 300, 283: 200, 296: 3})
    with tifffile.TiffFile(copy_file(save_image(GREY, "in.jpg", exif=exif), "out.tif")) as file:
        assert (file.pages[0].resolution, file.pages[0].resolutionunit) == ((300, 200), 3)


def test_resolution_beyond_jfif_is_kept_in_exif():
    tifffile.imwrite("in.tif", GREY, resolution=(40_000, 40_000), resolutionunit="centimeter")
    with Image.open(copy_file("in.tif", "out.jpg")) as copy:
        assert copy.info["dpi"] == pytest.approx((101_600, 101_600))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_long_profile_and_rare_exif_tags_are_kept(suffix):
    profile = struct.pack(">I", 90_000) + (SRGB_PROFILE[4:] + NOISE.tobytes() * 8)[: 90_000 - 4]
    exif = Image.Exif()
    exif[EXIF_IFD] = expected = {0x9286: b"ASCII\0\0\0sample 4", 0xA434: "50 mm lens"}
    path = save_image(GRADIENT, f"in.{suffix}", icc_profile=profile, exif=exif.tobytes())
    with Image.open(copy_file(path, f"out.{suffix}")) as copy:
        assert copy.info["icc_profile"] == profile
        assert copy.getexif().get_ifd(EXIF_IFD) == expected


def test_deep_png_keeps_profile_and_resolution():
    tifffile.imwrite("in.tif", DEEP, resolution=(300, 200), iccprofile=SRGB_PROFILE)
    np.testing.assert_array_equal(imagecodecs.imread(copy_file("in.tif", "out.png")), DEEP)
    with Image.open("out.png") as copy:
        assert copy.info["icc_profile"] == SRGB_PROFILE
        assert copy.info["dpi"] == pytest.approx((300, 200), abs=0.1)


def test_webp_with_invalid_exif_is_read():
    path = save_image(GRADIENT, "in.webp", exif=b"0123456789abcdef", lossless=True)
    np.testing.assert_array_equal(to_array(copy_file(path, "out.png")), GRADIENT)


def test_animated_png_with_long_text_has_all_frames():
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Comment", "x" * 9000)
    others = [Image.fromarray(~GRADIENT)]
    path = save_image(GRADIENT, "in.png", save_all=True, append_images=others, pnginfo=chunks)
    with tifffile.TiffFile(copy_file(path, "out.tif")) as file:
        np.testing.assert_array_equal(file.asarray(), [GRADIENT, ~GRADIENT])


def test_deep_animated_png_keeps_depth():
    path = write_file("in.png", imagecodecs.apng_encode(np.stack([DEEP, ~DEEP])))
    np.testing.assert_array_equal(tifffile.imread(copy_file(path, "out.tif")), [DEEP, ~DEEP])


def test_deep_avif_keeps_depth():
    path = write_file("in.avif", imagecodecs.avif_encode(DEEP >> 6, 100, bitspersample=10))
    np.testing.assert_array_equal(to_array(path), DEEP >> 6)


@pytest.mark.parametrize("container", ["jp2", "j2k"])
@pytest.mark.parametrize(
    "pixels", [GREY * np.int16(20) - 2000, GRADIENT[..., :2], DEEP[..., :2]], ids=np.shape
)
def test_jpeg2000_samples_are_exact(pixels, container):
    content = imagecodecs.jpeg2k_encode(np.ascontiguousarray(pixels), codecformat=container)
    np.testing.assert_array_equal(to_array(write_file("in", content)), pixels, strict=True)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"P1\n2 2\n01\n10\n", [[255, 0], [0, 255]]),
        (b"P5\n" + b"# gain = 0123456789\n" * 500 + b"2 1\n255\n\n\x20", [[10, 32]]),
        (b"P2 2 1 1000 7 # the last one\n999", [[7, 999]]),
        (b"P6 1 1 1000\n\x00\x01\x01\x00\x03\xe8", [[[1, 256, 1000]]]),
        (b"PF\n1 2\n-1.0\n" + np.arange(6, dtype="<f4").tobytes(), [[[3, 4, 5]], [[0, 1, 2]]]),
    ],
    ids=["plain bitmap", "long header", "plain grey", "deep color", "float"],
)
def test_pnm_variant_is_read_in_own_units(content, expected):
    assert to_array(write_file("in", content)).tolist() == expected


@pytest.mark.parametrize("name", ["jpeg", "png", "tiff", "webp", "jpeg2000", "bmp", "gif", "ppm"])
def test_random_corruption_gives_pixels_or_names_file(name, recwarn):
    Image.fromarray(NOISE[:16, :16]).save(buffer := io.BytesIO(), name)
    rng, messages = np.random.default_rng(0), []
    for _ in range(60):
        content = np.frombuffer(buffer.getvalue(), np.uint8).copy()
        content[rng.integers(min(len(content), 200), size=2)] = rng.integers(256, size=2)
        try:
            assert to_array(write_file("corrupt", content)).size > 0
        except ValueError as error:
            messages.append(str(error))
    assert messages
    assert all(message.startswith("cannot read image corrupt: ") for message in messages)


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files")
def test_failed_write_is_error_and_leaves_no_file(run_python):
    save_image(NOISE, "in.png")
    script = """if True:
        import resource
        from sparsecode.cli import main
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        for suffix in ("webp", "png", "jpg", "tif", "bmp", "ppm"):
            assert main(["denoise", "in.png", f"out.{suffix}", "--sigma", "0"]) == 1
    """
    result = run_python("-B", "-c", script)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("cannot write out.") == 6
    assert [*Path().iterdir()] == [Path("in.png")]


def test_encode_loads_no_image_library(run_python):
    script = """if True:
        import sys, numpy, sparsecode
        sparsecode.encode(numpy.eye(3), numpy.eye(3), sparsecode.OMP(1))
        assert not {"PIL", "tifffile", "imagecodecs"} & {*sys.modules}
    """
    result = run_python("-c", script)
    assert result.returncode == 0, result.stderr


@pytest.mark.skipif("SPARSECODE_DATA" not in os.environ, reason="it needs PngSuite")
def test_pngsuite_survives_command():
    directory = Path(os.environ["SPARSECODE_DATA"], "pngsuite")
    copy_file(directory, "out")
    for path in directory.glob("*.png"):
        np.testing.assert_array_equal(
            imagecodecs.png_decode(Path("out", path.name).read_bytes()),
            imagecodecs.png_decode(path.read_bytes()),
            path.name,
            strict=True,
        )
