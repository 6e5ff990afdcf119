"""One small model of every kind, and the question that each is asked.

Run under a release, this writes them and their answers: python released_models.py FOLDER
Beside each learner's checkpoint is the answer of the fit that resumes it.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse import issparse

import sparsecode as sc

CODERS = [
    *(sc.MP(4), sc.OMP(3), sc.LSOMP(3), sc.LARS(3), sc.Lasso(0.2, 0.1), sc.BasisPursuit()),
    *(sc.FOCUSS(1.5, 0.1), sc.Ridge(), sc.Threshold(), sc.LLC(3), sc.ExactLLC(0.1, 1.0)),
    *(sc.VQ(), sc.Triangle(), sc.NNLS(), sc.GroupLasso(np.arange(12) // 3, 0.3)),
]
IMAGE_METHODS = ["best", "kmeans", "llc", "scspm", "spm"]


def draw_inputs():
    rng = np.random.default_rng(0)
    classes = np.arange(48) % 3
    table = rng.standard_normal((48, 6)) + 2 * np.eye(3, 6)[classes]
    rows, columns = np.mgrid[:40, :40]
    waves = np.sin(0.7 * np.array([rows, columns, (rows + columns) / 1.4]))[classes[:12]]
    images = (128 + 80 * waves + rng.normal(0, 12, waves.shape)).clip(0, 255).astype(np.uint8)
    # Hum, and channels of unequal noise, for which later releases choose differently.
    clicks = np.convolve(rng.random(900) < 0.02, np.hanning(9), "same")
    recordings = clicks + 0.2 * np.sin(np.arange(900)) + rng.normal(0, [[0.02], [0.5]], (2, 900))
    return {"table": table, "classes": classes, "images": images, "recordings": recordings[None]}


def training_data(model, inputs):
    if isinstance(model, sc.convolutional.ConvolutionalLearning):
        return inputs["recordings"], None
    if isinstance(model, sc.vision.ImageClassifier | sc.vision.ImageEncoder):
        return [*inputs["images"][:9]], inputs["classes"][:9]
    table, classes = inputs["table"][:40], inputs["classes"][:40]
    if isinstance(model, sc.graph.GraphPropagation | sc.graph.SDA):
        return table, np.where(np.arange(40) < 9, classes, -1)
    return table, table[:, :2].sum(axis=1) if "Regressor" in type(model).__name__ else classes


def make_models(inputs):
    vision, seeded = sc.vision, {"random_state": 0}
    atoms = inputs["table"][:12]
    first_layer = vision.ImageEncoder(
        vision.Patches(4, 2), sc.KMeans(4), n_descriptors=500, **seeded
    )
    unfitted = [
        sc.SparseCoder(sc.Dictionary(atoms), sc.Lasso(np.linspace(0.1, 1, 12))),
        *(kind(8, n_iter=4, **seeded) for kind in (sc.KSVD, sc.MOD, sc.DictionaryLearning)),
        *(kind(4, **seeded) for kind in (sc.KMeans, sc.SphericalKMeans, sc.SparsePCA, sc.FDDL)),
        *(sc.SRC(), sc.graph.GraphPropagation(), sc.graph.SDA(), sc.regression.SparseRegressor()),
        *(vision.Whitener(), vision.ContrastNormalizer(), vision.OneVsRest()),
        vision.Mixture(3, 2, **seeded),
        *(sc.Archetypes(3, **seeded), sc.convolutional.ConvolutionalLearning(2, 12, **seeded)),
        *(sc.regression.SparseClassifier(), sc.regression.SubsetRegressor()),
        vision.ImageEncoder(vision.StackedPatches(first_layer, **seeded), sc.KMeans(4), **seeded),
    ]
    named = {type(model).__name__: model for model in unfitted}
    named["SRC-occlusion"] = sc.SRC(sc.BasisPursuit(), occlusion=True)
    named["OneVsRest-svm"] = vision.OneVsRest(1.0, "squared_hinge")
    for method in IMAGE_METHODS:
        named[f"ImageClassifier-{method}"] = vision.ImageClassifier(method, 2, **seeded)
    models = {name: model.fit(*training_data(model, inputs)) for name, model in named.items()}
    unlearnt = [
        *CODERS,
        sc.Dictionary(atoms),
        vision.DenseSIFT(),
        vision.DenseHOG(),
        vision.Patches(),
        vision.Colors(),
    ]
    models |= {type(model).__name__: model for model in unlearnt}
    models["StackedPatches"] = models["ImageEncoder"].descriptor_
    return models


def make_checkpointed_learners(directory, n_iter):
    """Return a learner of each kind, whose checkpoint is in ``directory``."""
    learners = {
        **{kind.__name__: kind(8) for kind in (sc.KSVD, sc.MOD)},
        **{kind.__name__: kind(4) for kind in (sc.KMeans, sc.SphericalKMeans, sc.Archetypes)},
        "KSVD-online": sc.KSVD(8, batch_size=16),
        "DictionaryLearning": sc.DictionaryLearning(8, batch_size=None),
        "DictionaryLearning-online": sc.DictionaryLearning(8, batch_size=16),
        "ConvolutionalLearning": sc.convolutional.ConvolutionalLearning(2, 12),
    }
    options = {"n_iter": n_iter, "tol": 0, "random_state": 0}
    return {
        f"{name}.checkpoint": learner.set_params(
            checkpoint=directory / f"{name}.checkpoint", **options
        )
        for name, learner in learners.items()
    }


def resume_fit(name, source_directory, inputs):
    """Return the atoms after three more iterations from a copy of the checkpoint."""
    with tempfile.TemporaryDirectory() as directory:
        (source_directory / name).copy_into(directory)
        learner = make_checkpointed_learners(Path(directory), n_iter=5)[name]
        return learner.fit(*training_data(learner, inputs)).components_


def answer(model, inputs):
    queries, atoms, images = inputs["table"][40:], inputs["table"][:12], [*inputs["images"][9:]]
    if isinstance(model, sc.Coder):
        result = sc.encode(queries, atoms, model)
    elif isinstance(model, sc.Dictionary):
        result = sc.encode(queries, model, sc.OMP(2))
    elif isinstance(model, sc.vision.Mixture):
        cells = np.zeros((len(queries), 1), np.int32)
        result = model.pool(queries.astype(np.float32), model.prepare(), cells, 1)
    elif isinstance(model, sc.convolutional.ConvolutionalLearning):
        result = model.transform(inputs["recordings"])
    elif isinstance(model, sc.vision.ImageClassifier):
        result = model.decision_function(images)
    elif isinstance(model, sc.vision.ImageEncoder):
        result = model.transform(images)
    elif hasattr(model, "describe"):
        result = model.describe(images[0][..., None] / np.float32(255))[0][::7]
    else:
        methods = ("decision_function", "predict_proba", "predict", "transform")
        result = next(getattr(model, name) for name in methods if hasattr(model, name))(queries)
    return result.toarray() if issparse(result) else result


if __name__ == "__main__":
    folder, inputs = Path(sys.argv[1]), draw_inputs()
    folder.mkdir(parents=True, exist_ok=True)
    models = make_models(inputs)
    for name, model in models.items():
        sc.save(model, folder / f"{name}.model")
    answers = {name: answer(model, inputs) for name, model in models.items()}
    deep_images = [*inputs["images"][9:] * np.uint16([[[1]], [[4]], [[100]]])]
    answers["deep images"] = models["ImageClassifier-best"].decision_function(deep_images)
    os.chdir(folder)  # A checkpoint holds its own path.
    for name, learner in make_checkpointed_learners(Path(), n_iter=2).items():
        learner.fit(*training_data(learner, inputs))
        answers[name] = resume_fit(name, Path(), inputs)
    np.savez_compressed("answers.npz", **inputs, **answers)
