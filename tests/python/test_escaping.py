"""File and class names reach messages, tables and plots only with control characters escaped."""

import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from PIL import Image

import sparsecode as sc
from sparsecode._text import escape_text

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems reject the names")

NAME = os.fsdecode(b"\x1b[2J\n\x9b\xe9") + "\u202e\x9b$_^$"
ESCAPED_NAME = r"\x1b[2J\n\udc9b\udce9\u202e\x9b$_^$"


def assert_name_is_escaped(text):
    assert ESCAPED_NAME in text
    assert text.replace("\n", "").replace("\t", "").isprintable()


def write_image(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (24, 24), np.uint8)).save(path)
    return path


def test_readable_text_is_unchanged():
    for text in ("café", "猫\u3000犬", "می\u200cروم", r"C:\data\n", ESCAPED_NAME):
        assert escape_text(text) == text


@pytest.mark.parametrize(
    "function",
    [
        sc.load,
        sc.datasets.load_image,
        sc.datasets.load_folder,
        sc.datasets.load_idx,
        sc.datasets.load_cifar,
        sc.datasets.load_mat,
        lambda path: sc.save(sc.OMP(), path / "model"),
        lambda path: sc.vision.ImageEncoder().fit([path, path]),
        lambda path: sc.datasets.split_per_class([path.name], 2),
        lambda path: sc.SRC().fit(np.eye(2), [path.name] * 2),
    ],
)
@pytest.mark.parametrize("kind", ["missing", "corrupt", "directory", "broken link"])
def test_exceptions_escape_names(function, kind, tmp_path):
    path = tmp_path / NAME
    if kind == "corrupt":
        path.write_bytes(b"\x89PNG\r\n\x1a\nxx")
    elif kind == "directory":
        (path / "model").mkdir(parents=True)
    elif kind == "broken link":
        path.symlink_to(tmp_path / f"{NAME}.target")
    with pytest.raises((ValueError, OSError)) as raised:
        function(path)
    assert_name_is_escaped(str(raised.value))


def test_warning_escapes_names(tmp_path):
    write_image(tmp_path / "class" / "0.png")
    write_image(tmp_path / f"{NAME}.png")
    with warnings.catch_warnings(record=True, action="always") as caught:
        sc.datasets.load_folder(tmp_path)
    assert_name_is_escaped(str(caught[0].message))


def test_commands_escape_names_except_in_machine_readable_output(run, tmp_path):
    images, model = tmp_path / "images", tmp_path / f"{NAME}.model"
    for index in range(6):
        image = write_image(images / ("plain", NAME)[index % 2] / f"{index}.png", index)
    features = tmp_path / f"{NAME}.npz"
    for command, status in [
        (("train", images, "-o", model, "--method", "kmeans", "--atoms", 8), 0),
        (("evaluate", model, images, "--confusion", tmp_path / "matrix.png"), 0),
        (("predict", model, image), 0),
        (("features", model, image, "-o", features), 0),
        (("denoise", image, tmp_path / "denoised.png", "--method", "dct"), 0),
        (("denoise", image, image), 1),
        (("predict", image, image), 1),
        (("predict", model, tmp_path / NAME), 1),
        (("train", images / NAME, "-o", model), 1),
    ]:
        assert_name_is_escaped("".join(run(*command, status=status)))
    (result,) = json.loads(run("predict", model, image, "--json").out)
    assert Path(result["path"]) == image
    assert {*result["scores"]} == {"plain", NAME}
    with np.load(features) as archive:
        assert archive["paths"].tolist() == [str(image)]


def test_usage_error_escapes_arguments(run, capsys):
    with pytest.raises(SystemExit):
        run("info", NAME)
    assert_name_is_escaped(capsys.readouterr().err)


def test_plots_draw_names_as_text():
    names = [NAME, "_private"]
    confusion, path = sc.plot.confusion(names, names), sc.plot.path([1, 0.1], np.eye(2), names)
    for axes, texts in ((confusion, confusion.get_yticklabels()), (path, path.get_legend().texts)):
        axes.figure.canvas.draw()
        assert {text.get_text() for text in texts} == {ESCAPED_NAME.replace("$", r"\$"), "_private"}
        pyplot.close(axes.figure)
