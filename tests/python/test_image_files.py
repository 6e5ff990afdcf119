"""Valid but unusual picture files, written and read back by other libraries than ours."""

import os
import struct
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin, features
from PIL.TiffImagePlugin import IFDRational

import sparsecode as sc
from sparsecode.cli import main
from sparsecode.io.image_files import read_pages
from sparsecode.io.images import to_array, to_pixels

GREY = np.random.default_rng(0).integers(0, 256, (24, 40), np.uint8)
COLOUR = np.dstack([GREY, GREY[::-1], 255 - GREY])
RGBA = np.dstack([COLOUR, GREY[:, ::-1]])
DEEP = COLOUR.astype("u2") * 256 + 17
STACK = np.stack([np.roll(GREY, shift, 1) for shift in range(5)])
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
EXIF_IFD, GPS_IFD = 0x8769, 0x8825
needs_avif = pytest.mark.skipif("avif" not in features.get_supported(), reason="an old Pillow")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def tiff(pixels, **options):
    tifffile.imwrite("in.tif", pixels, **options)
    return "in.tif"


def saved(pixels, name, mode=None, **options):
    Image.fromarray(pixels).convert(mode).save(name, **options)
    return name


def written(name, content):
    Path(name).write_bytes(content)
    return name


def pgm(pixels, white):
    header = f"P5\n# a comment 7\n{pixels.shape[1]} {pixels.shape[0]}\n{white}\n".encode()
    return written("in.pgm", header + pixels.astype(">u2" if white > 255 else "u1").tobytes())


def copied(source, target):
    assert main(["denoise", source, target, "--sigma", "0"]) == 0
    return target


def camera_tags():
    exif = Image.Exif()
    exif[0x010F], exif[0x8298] = "Some camera", "Some rights"
    exif.get_ifd(EXIF_IFD)[0x9003] = "2020:01:02 03:04:05"
    exif.get_ifd(EXIF_IFD).update({0x829D: IFDRational(28, 10), 0x8827: 400})
    exif.get_ifd(GPS_IFD).update({1: "N", 2: (51.0, 30.0, 12.5)})
    return exif


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        *((f"a.{suffix}", GREY) for suffix in ("png", "tif", "bmp", "gif", "pgm", "jp2", "j2k")),
        *((f"a.{suffix}", COLOUR) for suffix in ("jpg", "webp", "bmp", "ppm", "jp2")),
        *((f"a.{suffix}", RGBA) for suffix in ("png", "tif", "webp", "jp2", "bmp")),
        *((f"a.{suffix}", RGBA[..., 2:]) for suffix in ("png", "tif", "jp2")),
        *((f"a.{suffix}", GREY > 99) for suffix in ("png", "tif", "bmp", "pbm")),
        ("a.pfm", GREY / np.float32(255)),
        pytest.param("a.avif", COLOUR, marks=needs_avif),
    ],
    ids=lambda value: value if isinstance(value, str) else f"{value.dtype}{value.shape[2:]}",
)
def test_a_file_under_any_name_gives_the_pixels_of_its_pil_image(name, pixels, tmp_path):
    Image.fromarray(pixels).save(name)
    with Image.open(name) as image:
        expected = to_array(image)
    for other in (name, "wrong.png", "none"):
        assert_same(to_array((tmp_path / name).rename(other)), expected)
        name = other


@pytest.mark.parametrize("suffix", ["jpg", "tif", "jp2"])
def test_cmyk_is_read_as_rgb(suffix):
    with Image.open(saved(COLOUR, f"a.{suffix}", "CMYK")) as image:
        np.testing.assert_allclose(to_array(f"a.{suffix}"), image.convert("RGB"), atol=1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_need_not_be_utf_8(tmp_path):
    folder = tmp_path / os.fsdecode(b"\xe9t\xe9")
    folder.mkdir()
    (tmp_path / tiff(STACK, photometric="minisblack")).rename(folder / "in.tif")
    assert_same(tifffile.imread(copied(f"{folder}/in.tif", f"{folder}/out.tif")), STACK)


@pytest.mark.parametrize("stored", [~GREY, ~GREY * np.uint16(257), ~GREY / np.float32(255)])
def test_white_may_be_zero(stored):
    opaque = np.dstack([stored, np.full_like(stored, stored.max())])
    path = tiff(opaque, photometric="miniswhite", extrasamples=["unassalpha"])
    np.testing.assert_allclose(to_pixels(path)[..., 0], GREY / 255, atol=1e-6)
    path = tiff(stored, photometric="miniswhite")
    for file in (path, copied(path, "out.tif")):
        np.testing.assert_allclose(to_pixels(file)[..., 0], GREY / 255, atol=1e-6)


@pytest.mark.parametrize(
    "layout",
    [{}, {"byteorder": ">", "compression": "zlib"}, {"tile": (16, 16)}, {"bigtiff": True}],
    ids=["plain", "big-endian", "tiled", "big"],
)
@pytest.mark.parametrize("kind", ["i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
def test_every_sample_type_is_read_and_comes_back_as_it_was(picture, kind, layout):
    if kind[0] == "f":
        pixels = (picture / 77 - 1).astype(kind)
    else:
        limits = np.iinfo(kind)
        pixels = (limits.min + picture.astype(int) * ((limits.max - limits.min) // 255)).astype(
            kind
        )
    path = tiff(pixels, photometric="rgb" if pixels.ndim == 3 else None, **layout)
    np.testing.assert_array_equal(sc.denoise(path, 0), pixels)
    assert_same(tifffile.imread(copied(path, "out.tif")), pixels)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_deep_colour_may_be_stored_in_planes(compression):
    planes = np.moveaxis(DEEP, 2, 0)
    path = tiff(planes, photometric="rgb", planarconfig="separate", compression=compression)
    assert_same(to_array(path), DEEP)
    assert_same(tifffile.imread(copied(path, "out.tif")), DEEP)


@pytest.mark.parametrize("compression", ["lzma", "zstd"])
def test_rarer_compression_is_read_whole(compression):
    for pixels in (COLOUR, DEEP[..., 0], GREY - np.int16(99), GREY / np.float32(7)):
        assert_same(to_array(tiff(pixels, compression=compression)), pixels)
    for pixels, order in ((DEEP, "<"), (GREY / np.float32(7), ">")):
        assert_same(to_array(tiff(pixels, compression=compression, byteorder=order)), pixels)


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.jpeg2k_encode])
def test_deep_colour_keeps_its_low_bits(encode):
    assert_same(to_array(written("deep", encode(DEEP))), DEEP)


@pytest.mark.parametrize("bits", [10, 11, 12, 13, 14, 16])
def test_sensor_data_in_16_bits_gives_the_descriptors_of_its_twin(bits, grey):
    twin = grey[100:164, 100:164]
    deep = np.rint(twin / 255 * (2**bits - 1)).astype("u2")
    sift = sc.vision.DenseSIFT()
    for image in (deep, tiff(deep), saved(deep, "a.png"), saved(deep.astype("i4"), "wide.tif")):
        np.testing.assert_allclose(sift.extract(image)[0], sift.extract(twin)[0], atol=0.03)


def test_alpha_may_be_as_deep_as_the_colours_or_deeper():
    twelve = np.rint(GREY / 255 * 4095).astype("u2")
    for opaque in (4095, 65535):
        pixels = np.dstack([twelve, np.full_like(twelve, opaque)])
        np.testing.assert_allclose(to_pixels(pixels)[..., 0], GREY / 255, atol=1e-3)


@pytest.mark.parametrize("white", [15, 100, 255, 1000, 4095, 50_000, 65_535])
def test_a_pgm_file_keeps_its_own_units(white, tmp_path):
    values = np.resize(np.arange(white + 1), (256, 256))
    path = pgm(values, white)
    np.testing.assert_array_equal(to_array(path), values)
    np.testing.assert_allclose(to_pixels(path)[..., 0], values / white, atol=1e-6)
    copy = (tmp_path / copied(path, "out.pgm")).read_bytes()
    assert copy == (tmp_path / path).read_bytes().replace(b"# a comment 7\n", b"", 1)


def test_sigma_is_in_a_files_own_units():
    noisy = np.random.default_rng(0).normal(2000, 100, (32, 32)).round()
    assert main(["denoise", pgm(noisy, 4095), "out.pgm", "--sigma", "100"]) == 0
    assert np.abs(to_array("out.pgm") - 2000.0).mean() < 30


def test_packed_samples_keep_their_depth():
    twelve = GREY * np.uint16(16) + 3
    jp2 = written("in.jp2", imagecodecs.jpeg2k_encode(twelve, bitspersample=12))
    assert_same(to_array(jp2), twelve)
    with tifffile.TiffFile(copied(tiff(twelve, bitspersample=12), "out.tif")) as file:
        assert file.pages[0].bitspersample == 12
        assert_same(file.asarray(), twelve)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_picture_is_turned_once(orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = saved(COLOUR, f"in.{suffix}", exif=exif, dpi=(300, 200))
    with Path(path).open("rb") as file, Image.open(file) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    assert_same(to_array(path), expected)
    with Image.open(copied(path, "out.png")) as copy:
        assert_same(np.asarray(ImageOps.exif_transpose(copy)), expected)
        if suffix != "webp":
            dpi = (200, 300) if orientation > 4 else (300, 200)
            assert copy.info["dpi"] == pytest.approx(dpi, abs=0.1)


def test_one_odd_tag_does_not_stop_a_turned_photograph():
    entries = struct.pack("<HHIHH", 274, 3, 1, 6, 0) + struct.pack("<HHI4s", 282, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", 2) + entries + bytes(4)
    path = saved(GREY, "in.jpg", exif=exif, quality=100)
    with Image.open(path) as image:
        for given in (path, image, copied(path, "out.png")):
            np.testing.assert_allclose(to_array(given), np.rot90(GREY, -1), atol=2)


def test_stray_bytes_do_not_stop_a_jpeg(tmp_path):
    content = (tmp_path / saved(COLOUR, "a.jpg")).read_bytes()
    odd = content.replace(b"\xff\xdb", b"abc\xff\xdb", 1)[:-2] + b"0123456789" * 3 + content[-2:]
    assert_same(to_array(written("b.jpg", odd)), to_array("a.jpg"))


@pytest.mark.parametrize("target", ["out.png", "out.tif"])
@pytest.mark.parametrize("pixels", [GREY, GREY * np.uint16(257), COLOUR], ids=["8", "16", "rgb"])
def test_a_transparent_colour_stays_transparent(pixels, target):
    key = pixels[0, 0].tolist()
    path = saved(pixels, "in.png", transparency=tuple(key) if pixels.ndim == 3 else key)
    is_shown = (np.atleast_3d(pixels) != key).any(axis=2)
    expected = np.dstack([pixels, is_shown * np.iinfo(pixels.dtype).max]).astype(pixels.dtype)
    assert_same(imagecodecs.imread(copied(path, target)), expected)
    assert to_pixels(target)[0, 0].min() == to_pixels(path)[0, 0].min() == 1


@pytest.mark.parametrize("target", ["out.png", "out.tif", "out.webp"])
def test_colours_under_faint_alpha_are_kept(target):
    pixels = RGBA | np.uint8([0, 0, 0, 1])
    with Image.open(copied(saved(pixels, "in.png"), target)) as copy:
        assert_same(np.asarray(copy), pixels)


def test_a_tiffs_fourth_channel_means_what_the_file_says():
    opacity = RGBA[..., 3:] / 255
    multiplied = np.dstack([np.rint(COLOUR * opacity).astype("u1"), RGBA[..., 3]])
    path = tiff(multiplied, photometric="rgb", extrasamples=["assocalpha"])
    np.testing.assert_allclose(to_pixels(path), to_pixels(RGBA), atol=0.005)
    path = tiff(RGBA, photometric="rgb", extrasamples=["unspecified"])
    assert_same(tifffile.imread(copied(path, "out.tif")), RGBA)
    for file in (path, "out.tif"):
        assert_same(to_pixels(file), to_pixels(COLOUR))


@pytest.mark.parametrize(
    ("stack", "options"),
    [
        (STACK, {"photometric": "minisblack"}),
        (STACK, {"imagej": True}),
        (STACK, {"imagej": True, "truncate": True}),
        (STACK * np.float32(0.5), {"imagej": True, "truncate": True, "byteorder": ">"}),
        (np.stack([DEEP, ~DEEP] * 3), {"truncate": True, "photometric": "rgb", "bigtiff": True}),
        (np.stack([STACK, ~STACK]), {"photometric": "minisblack"}),
        (np.stack([STACK, ~STACK]), {"ome": True, "photometric": "minisblack"}),
    ],
)
def test_no_page_of_a_stack_is_dropped(stack, options):
    path = tiff(stack, **options)
    for function in (sc.denoise, sc.vision.DenseSIFT().extract):
        with pytest.raises(ValueError, match=r"in\.tif: it is a stack of \d+ pages"):
            function(path)
    assert_same(tifffile.imread(copied(path, "out.tif")), stack)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "tif"])
def test_the_frames_of_an_animation_are_pages(suffix):
    others = [*map(Image.fromarray, STACK[1:])]
    options = {"lossless": True, "exif": camera_tags().tobytes()}
    path = saved(STACK[0], f"in.{suffix}", save_all=True, append_images=others, **options)
    with pytest.raises(ValueError, match="stack of 5 pages"):
        to_array(path)
    with tifffile.TiffFile(copied(path, "out.tif")) as file:
        assert_same(np.array([np.atleast_3d(page.asarray())[..., 0] for page in file.pages]), STACK)


def test_a_thumbnail_is_no_page():
    with tifffile.TiffWriter("in.tif") as file:
        file.write(GREY[::4, ::4], subfiletype=1)
        file.write(GREY)
        file.write(GREY[::2, ::2], subfiletype=1)
    assert_same(to_array("in.tif"), GREY)
    assert_same(tifffile.imread(copied("in.tif", "out.tif")), GREY)


@pytest.mark.parametrize("target", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize(
    "source", ["jpg", "png", "tif", "webp", pytest.param("avif", marks=needs_avif)]
)
def test_exif_profile_and_resolution_survive(source, target):
    exif = camera_tags().tobytes()
    path = saved(COLOUR, f"in.{source}", exif=exif, icc_profile=PROFILE, dpi=(300, 200))
    with Image.open(copied(path, f"out.{target}")) as copy:
        tags = copy.getexif()
        assert (tags[0x010F], tags[0x8298]) == ("Some camera", "Some rights")
        assert tags.get_ifd(EXIF_IFD)[0x9003] == "2020:01:02 03:04:05"
        assert tags.get_ifd(EXIF_IFD)[0x8827] == 400
        assert float(tags.get_ifd(EXIF_IFD)[0x829D]) == pytest.approx(2.8)
        assert tags.get_ifd(GPS_IFD)[2] == (51, 30, 12.5)
        assert copy.info["icc_profile"] == PROFILE
        if source not in ("webp", "avif"):
            dpi = copy.info.get("dpi") or (tags[282], tags[283])
            assert [*map(float, dpi)] == pytest.approx([300, 200], abs=0.1)


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("target", ["out.jpg", "out.png"])
def test_a_jpeg_keeps_tags_of_any_kind(target, order):
    exif = camera_tags()
    exif.endian, exif[0x0112], exif[0xC000] = order, 6, "private"
    exif.get_ifd(EXIF_IFD)[0x927C] = b"a maker's note"
    with Image.open(copied(saved(COLOUR, "in.jpg", exif=exif), target)) as copy:
        tags = copy.getexif()
        assert (copy.size, tags[0x0112], tags[0xC000]) == (GREY.shape, 1, "private")
        assert tags.get_ifd(EXIF_IFD)[0x927C] == b"a maker's note"


def test_text_need_not_be_utf_8(tmp_path):
    content = (tmp_path / saved(COLOUR, "a.jpg", exif=camera_tags())).read_bytes()
    path = written("in.jpg", content.replace(b"Some rights", b"\xa9 me rights"))
    assert b"\xa9 me rights" in (tmp_path / copied(path, "out.jpg")).read_bytes()


def test_a_microscopes_scale_a_bmps_resolution_and_a_gamma_survive():
    path = tiff(STACK, imagej=True, resolution=(2.5, 4), metadata={"unit": "um", "spacing": 3})
    with tifffile.TiffFile(copied(path, "out.tif")) as file:
        assert (file.pages[0].resolution, file.pages[0].resolutionunit) == ((2.5, 4), 1)
        assert (file.imagej_metadata["unit"], file.imagej_metadata["spacing"]) == ("um", 3)
    with Image.open(copied(saved(GREY, "in.bmp", dpi=(300, 200)), "out.bmp")) as copy:
        assert copy.info["dpi"] == pytest.approx((300, 200), abs=0.1)
        assert_same(np.asarray(copy), GREY)
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 70_000))
    with Image.open(copied(saved(GREY, "in.png", pnginfo=chunks), "out.png")) as copy:
        assert copy.info["gamma"] == pytest.approx(0.7, abs=1e-4)


CMYK_PROFILE = PROFILE[:16] + b"CMYK" + PROFILE[20:]


@pytest.mark.parametrize(
    ("make", "target", "loss"),
    [
        (lambda: tiff(DEEP), "out.jpg", "depth"),
        (lambda: tiff(GREY.astype("i2")), "out.png", "depth"),
        (lambda: tiff(GREY / 255), "out.pgm", "depth"),
        (lambda: pgm(GREY // 3, 100), "out.png", "units"),
        (lambda: saved(RGBA, "in.png"), "out.jpg", "alpha"),
        (lambda: saved(RGBA, "in.png"), "out.ppm", "alpha"),
        (lambda: tiff(STACK, photometric="minisblack"), "out.png", "pages"),
        (lambda: saved(COLOUR, "in.jpg", exif=camera_tags()), "out.bmp", "EXIF"),
        (lambda: saved(COLOUR, "in.png", icc_profile=PROFILE), "out.bmp", "colour profile"),
        (lambda: saved(COLOUR, "in.tif", "CMYK", icc_profile=CMYK_PROFILE), "out.tif", "CMYK"),
        (lambda: saved(COLOUR, "in.png", dpi=(300, 300)), "out.ppm", "resolution"),
        (lambda: saved(np.zeros((1, 20_000), "u1"), "in.png"), "out.webp", "16,383"),
    ],
)
def test_a_loss_is_refused_before_the_work(make, target, loss, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("sparsecode.cli.restore.denoise_with_report", None)
    path = make()
    assert main(["denoise", path, target]) == 1
    assert loss in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == [path]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "jp2", "bmp", "gif", "ppm"])
def test_a_file_that_is_cut_short_is_named(suffix, tmp_path):
    content = (tmp_path / saved(COLOUR, f"a.{suffix}")).read_bytes()
    with pytest.raises(ValueError, match=rf"cannot read image cut\.{suffix}"):
        to_array(written(f"cut.{suffix}", content[: len(content) * 4 // 5]))


@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "zlib", "byteorder": ">"}, {"bigtiff": True}, {"truncate": True}],
)
def test_a_stack_that_is_cut_short_is_no_shorter_stack(options):
    content = Path(tiff(STACK, photometric="minisblack", **options)).read_bytes()
    with pytest.raises(ValueError, match=r"cut\.tif.*truncated"):
        read_pages(written("cut.tif", content[: len(content) // 2]))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "jp2", "j2k", "bmp", "ppm"])
def test_every_format_is_held_to_pillows_limit(suffix, monkeypatch):
    path = saved(COLOUR, f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", GREY.size // 3)
    with pytest.raises(ValueError, match=rf"a\.{suffix}.*exceeds limit"):
        to_array(path)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_files_start_no_threads(run_python):
    script = """if True:
        import os, pathlib, numpy
        from sparsecode.io.image_files import Page, write_pages
        before = os.listdir("/proc/self/task")
        for name in ("a.tif", "a.png", "a.jpg", "a.webp"):  # Each is also read back.
            write_pages(pathlib.Path(name), [Page(numpy.zeros((1200, 1200, 3), "u1"))])
        assert os.listdir("/proc/self/task") == before
    """
    result = run_python("-c", script)
    assert result.returncode == 0, result.stderr
