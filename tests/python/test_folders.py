"""The classifier's commands, on folders as people have them."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import sparsecode as sc
from sparsecode.vision import ImageClassifier, ImageEncoder


@pytest.fixture
def train(run, tmp_path):
    def train(folder, status=0):
        return run("train", folder, "-o", tmp_path / "model", "--atoms", 8, status=status)

    return train


def test_train_lists_the_classes_and_the_accuracy_to_expect(train, stripes_folder, tmp_path):
    shutil.copy(stripes_folder / "down/10.png", stripes_folder / "down/copy.png")
    for file in [*(stripes_folder / "slant").iterdir()][:6]:
        file.unlink()
    out = train(stripes_folder).out
    assert out.split()[:8] == ["Class", "Images", "across", "10", "down", "10", "slant", "4"]
    low, high = sc.load(tmp_path / "model").validation_interval_
    for words in ("1 exact copies", "Trained best on 24", f"{low:.1%} to {high:.1%}"):
        assert words in out


def test_evaluate_knows_the_training_images_under_any_name(run, train, stripes_folder, tmp_path):
    for name in ("across", "down"):
        (tmp_path / "test" / name).mkdir(parents=True)
        file = min((stripes_folder / name).iterdir())
        file.rename(tmp_path / "test" / name / file.name)
    train(stripes_folder)
    assert run("evaluate", tmp_path / "model", tmp_path / "test").err == ""
    with Image.open(stripes_folder / "down/15.png") as image:
        image.save(tmp_path / "test/down/other.bmp")
    out, err = run("evaluate", tmp_path / "model", tmp_path / "test", "--json")
    assert "trained on 1 of these 3" in err
    assert json.loads(out)["n_training_images"] == 1


@pytest.mark.parametrize(
    "names", [("train", "test"), ("Training", "Val"), ("seg_train", "seg_test")]
)
def test_the_parent_of_train_and_test(names, train, stripes_folder, tmp_path):
    for name in names:
        shutil.copytree(stripes_folder, tmp_path / "data" / name)
    assert f"data/{names[0]} and" in train(tmp_path / "data", status=1).err


def test_a_train_and_a_test_tube_may_be_classes(stripes_folder):
    (stripes_folder / "down").rename(stripes_folder / "train")
    (stripes_folder / "slant").rename(stripes_folder / "test tube")
    assert {*sc.datasets.load_folder(stripes_folder)[1]} == {"across", "train", "test tube"}


def test_a_folder_around_the_classes(train, stripes_folder):
    assert f"did you mean {stripes_folder}?" in train(stripes_folder.parent, status=1).err


@pytest.mark.parametrize("inner", [".", "pictures"])
def test_a_flat_folder_beside_a_table(inner, train, stripes_folder, tmp_path):
    shutil.copytree(stripes_folder / "down", tmp_path / "flat" / inner)
    (tmp_path / "flat/labels.CSV").write_text("10.png,down\n")
    assert "table such as labels.CSV" in train(tmp_path / "flat", status=1).err


@pytest.mark.parametrize("name", ["street", "down/more", "down/photo.jpg"])
def test_a_link_to_nothing(name, train, stripes_folder):
    (stripes_folder / name).symlink_to("unplugged")
    assert f"{name} is a link to unplugged" in train(stripes_folder, status=1).err
    if "." not in name:
        with pytest.raises(ValueError, match="is a link to unplugged"):
            sc.datasets.load_folder(stripes_folder)


def cut_short(folder, *names):
    for name in names:
        (folder / name).write_bytes((folder / name).read_bytes()[:600])
    return names


def test_all_damaged_files_are_named_before_any_work(train, stripes_folder, monkeypatch):
    names = cut_short(stripes_folder, "across/00.png", "down/13.png", "slant/29.png")
    monkeypatch.setattr(ImageEncoder, "_fit", None)
    lines = train(stripes_folder, status=1).err.splitlines()
    assert all(name in line for name, line in zip(names, lines, strict=True))
    with pytest.raises(ValueError, match=r"(?s)3 images.*00\.png.*13\.png.*29\.png"):
        ImageClassifier().fit(*sc.datasets.load_folder(stripes_folder))


def test_the_other_images_get_their_results(run, train, stripes_folder, tmp_path):
    train(stripes_folder)
    model, folder = tmp_path / "model", stripes_folder / "down"
    names = cut_short(folder, "10.png", "17.png")
    whole = sorted(str(file) for file in folder.iterdir() if file.name not in names)
    out, err = run("predict", model, folder, status=1)
    assert [line.split("\t")[:2] for line in out.splitlines()] == [[file, "down"] for file in whole]
    assert all(name in err for name in names)
    run("features", model, folder, "-o", tmp_path / "out.npz", status=1)
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["paths"].tolist() == whole
        np.testing.assert_array_equal(saved["features"], sc.load(model).transform(whole))
    assert run("predict", model, folder / "10.png", "--json", status=1).out == "[]\n"
