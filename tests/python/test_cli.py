import json
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import sparsecode as sc


@pytest.fixture
def model(run, stripes_folder, tmp_path):
    run(
        "train",
        stripes_folder,
        "-o",
        tmp_path / "model",
        "--atoms",
        16,
        "--unlabelled",
        stripes_folder,
    )
    return tmp_path / "model"


def test_evaluate_matches_labels_by_name(run, model, stripes_folder, tmp_path):
    (stripes_folder / "across").rename(stripes_folder / "zebra $x^$")
    for file in [*(stripes_folder / "zebra $x^$").iterdir()][:5]:
        file.unlink()
    out, err = run(
        "evaluate", model, stripes_folder, "--json", "--confusion", tmp_path / "matrix.png"
    )
    assert "never saw zebra" in err
    report = json.loads(out)
    assert (report["accuracy"], report["mean_class_accuracy"]) == pytest.approx((20 / 25, 2 / 3))
    assert imagecodecs.imread(tmp_path / "matrix.png").std() > 10


def test_predict_and_features(run, model, stripes_folder, tmp_path):
    odd = (stripes_folder / "down" / "10.png").rename(tmp_path / "two\nlines.png")
    assert run("predict", model, odd).out.split("\t")[:2] == [str(odd).replace("\n", "\\n"), "down"]
    results = json.loads(run("predict", model, stripes_folder / "slant", odd, "--json").out)
    assert [result["label"] for result in results] == ["slant"] * 10 + ["down"]
    assert results[0]["score"] == max(results[0]["scores"].values())
    chances = sc.load(model).predict_proba([odd])[0]
    assert [*results[-1]["probabilities"].values()] == pytest.approx(chances, abs=1e-5)
    assert run("predict", model, odd).out.split("\t")[2] == f"{chances.max():.3f}\n"
    run("features", model, odd, "-o", tmp_path / "out")
    with np.load(tmp_path / "out") as saved:
        np.testing.assert_array_equal(saved["features"], sc.load(model).transform([odd]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train {tmp}/missing -o {model}", "missing"),
        ("train {images} -o {tmp}/no/model", "its folder does not exist"),
        ("train {images} -o {model} --atoms 0", "n_atoms must be at least 1"),
        ("evaluate {images}/down/10.png {images}", "10.png is not a sparsecode model"),
        ("predict {model} {model}", "cannot read image"),
        ("denoise {images}/down/10.png {tmp}/out.xyz", "must end in"),
        ("denoise {images}/down/10.png {tmp}/out.png --sigma -1", "sigma must be"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, run, model, stripes_folder, tmp_path):
    before = model.read_bytes()
    (line,) = run(
        *arguments.format(tmp=tmp_path, model=model, images=stripes_folder).split(), status=1
    ).err.splitlines()
    assert message in line
    assert model.read_bytes() == before


@pytest.mark.parametrize(
    ("n_channels", "suffix"),
    [(1, "png"), (2, "png"), (3, "png"), (4, "png"), (1, "tif"), (3, "tif"), (4, "tif")],
)
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_denoise_keeps_depth_and_alpha(depth, n_channels, suffix, run, photograph, tmp_path):
    unit = np.iinfo(depth).max // 255
    clean = (
        np.dstack([photograph[60:110, 100:160], np.full((50, 60), 99)])[
            ..., -n_channels - n_channels % 2 :
        ][..., :n_channels]
        * 0.6
        + 50
    )
    noisy = (
        (unit * (clean + np.random.default_rng(0).normal(0, 10, clean.shape)))
        .astype(depth)
        .squeeze()
    )
    write = tifffile.imwrite if suffix == "tif" else imagecodecs.imwrite
    write(tmp_path / f"in.{suffix}", noisy)
    run("denoise", tmp_path / f"in.{suffix}", tmp_path / f"out.{suffix}", "--sigma", 10 * unit)
    result = imagecodecs.imread(tmp_path / f"out.{suffix}")
    np.testing.assert_array_equal(
        result, sc.denoise(noisy, 10 * unit).round().astype(depth), strict=True
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "features {model} {images} -o {model}",
        "train {images} -o {picture} --atoms 8",
        "evaluate {model} {images} --confusion {picture}",
        "denoise {images}/down/11.png {picture}",
        "denoise {picture} {picture}",
        "denoise {images}/down {images}/down",
        "denoise {picture} {link}",
        "inpaint {images}/down/11.png {mask} {mask}",
        "deblur {images}/down/11.png {mask} {picture}",
    ],
)
def test_only_force_replaces_a_picture_or_an_input(arguments, run, model, stripes_folder, tmp_path):
    picture, link, mask = stripes_folder / "down/10.png", tmp_path / "a.png", tmp_path / "mask.png"
    link.symlink_to(picture)
    imagecodecs.imwrite(mask, np.pad(np.ones((2, 2), "u1"), 23))
    words = arguments.format(
        model=model, images=stripes_folder, picture=picture, link=link, mask=mask
    ).split()
    files = (model, picture, mask)
    before = [file.read_bytes() for file in files]
    assert "--force" in run(*words, status=1).err
    assert [file.read_bytes() for file in files] == before
    run(*words, "--force")
    assert [file.read_bytes() for file in files] != before


def test_a_failed_write_leaves_the_older_file(run_python, photograph, tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", photograph)
    tifffile.imwrite(tmp_path / "out.tif", photograph[:4, :5])
    script = """if True:
        import resource, sys
        from sparsecode.cli import main
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        sys.exit(main(sys.argv[1:]))
    """
    words = ("denoise", tmp_path / "in.tif", tmp_path / "out.tif", "--sigma", 0, "--force")
    result = run_python("-c", script, *words)
    assert result.returncode == 1
    assert "cannot write" in result.stderr
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in.tif", "out.tif"]
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), photograph[:4, :5])


def test_denoise_takes_a_folder_and_says_what_it_found(run, stripes, tmp_path):
    images, source = stripes[0], tmp_path / "in"
    (source / "more").mkdir(parents=True)
    Image.fromarray(images[0]).save(source / "two\nlines.png")
    Image.fromarray(images[1]).save(source / "more/b.gif", optimize=False)
    tifffile.imwrite(source / "more/c.tif", images[2:4], photometric="minisblack")
    (source / "notes.txt").write_text("no picture")
    target = source / "clean"
    run("denoise", source, target)
    lines = run("denoise", source, target, "--force").out.splitlines()
    names = ["more/b.gif", "more/c.tif, page 1", "more/c.tif, page 2", "two\\nlines.png"]
    assert [line.split(": ")[0] for line in lines] == [f"{source}/{name}" for name in names]
    assert all("noise" in line.split(": ", 1)[1].lower() for line in lines)
    results = [
        imagecodecs.imread(target / "two\nlines.png"),
        tifffile.imread(target / "more/b.gif.tif"),
        *tifffile.imread(target / "more/c.tif"),
    ]
    np.testing.assert_array_equal(results, [sc.denoise(image).round() for image in images[:4]])


def test_a_bad_file_stops_a_folder_before_any_work(run, stripes_folder, tmp_path):
    (stripes_folder / "slant/29.png").write_bytes(b"")
    assert "29.png" in run("denoise", stripes_folder, tmp_path / "out", status=1).err
    assert not (tmp_path / "out").exists()


def test_inpaint_fills_the_masks_non_zero_pixels(run, photograph, tmp_path):
    image, mask = photograph[60:110, 100:160], np.zeros((50, 60, 4), "u1")
    mask[10:14, 20:40] = (0, 0, 1, 255)
    mask[30:, :, :3] = 255  # transparent
    paths = [tmp_path / name for name in ("in.png", "mask.png", "out.png")]
    imagecodecs.imwrite(paths[0], image)
    imagecodecs.imwrite(paths[1], mask)
    run("inpaint", *paths)
    expected = sc.inpaint(image, observed=mask[..., 3] == 0).round()
    np.testing.assert_array_equal(imagecodecs.imread(paths[2]), expected)
    imagecodecs.imwrite(paths[1], mask[:40])
    assert "mask.png has 60 × 40" in run("inpaint", *paths, "--force", status=1).err


def test_deblur_scales_its_kernel_to_sum_to_one(run, grey, tmp_path):
    image, kernel = grey[60:110, 100:160], np.uint8([[0, 64, 0], [0, 128, 64], [0, 0, 0]])
    paths = [tmp_path / name for name in ("in.png", "kernel.png", "out.png")]
    imagecodecs.imwrite(paths[0], image)
    imagecodecs.imwrite(paths[1], kernel)
    run("deblur", *paths, "--sigma", 2)
    expected = sc.deblur(image, kernel / 256, 2).round()
    np.testing.assert_array_equal(imagecodecs.imread(paths[2]), expected)
    imagecodecs.imwrite(paths[1], 0 * kernel)
    assert "kernel.png: kernel sums to zero" in run("deblur", *paths, "--force", status=1).err


def test_a_terminal_is_shown_progress(run, stripes_folder, tmp_path, monkeypatch):
    words = ("denoise", stripes_folder, tmp_path / "out", "--sigma", 0, "--force")
    assert run(*words).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "30/30" in run(*words).err


def test_the_version(run_python):
    assert run_python("-m", "sparsecode", "--version").stdout == f"sparsecode {sc.__version__}\n"


def test_a_missing_extra_says_what_to_install(run, model, stripes_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert (
        "sparsecode[dask]"
        in run("predict", model, stripes_folder, "--scheduler", "tcp://127.0.0.1:1", status=1).err
    )


def test_the_demo(run, tmp_path):
    assert float(run("demo", "--out", tmp_path).out.split("digits: ")[1].split("%")[0]) > 97
    assert sorted(file.name for file in tmp_path.iterdir()) == ["atoms.png", "denoised.png"]
    assert "--force" in run("demo", "--out", tmp_path, status=1).err


def test_help_imports_nothing_heavy(run_python):
    result = run_python("-X", "importtime", "-m", "sparsecode", "--help")
    assert result.returncode == 0
    assert result.stdout.startswith("usage: sparsecode")
    assert "sparsecode.cli" in result.stderr
    assert "numpy" not in result.stderr
