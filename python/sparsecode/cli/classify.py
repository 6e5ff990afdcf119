"""The commands that train and use an image classifier."""

import json
import math
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from sparsecode._text import escape_text
from sparsecode.cli.files import check_outputs, image_files
from sparsecode.cli.messages import say
from sparsecode.datasets import advice_on_classes, load_folder
from sparsecode.io.files import replacing
from sparsecode.io.models import load, save
from sparsecode.vision import ImageClassifier
from sparsecode.vision.streaming import raise_damage
from sparsecode.vision.survey import survey_images


def _cluster(arguments: Namespace) -> AbstractContextManager[Any]:
    if arguments.scheduler is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("--scheduler needs Dask: pip install 'sparsecode[dask]'") from error
    client = Client(arguments.scheduler, timeout=10)
    try:
        client.wait_for_workers(1, timeout=30)
    except TimeoutError as error:
        client.close()
        raise OSError(
            f"the scheduler at {escape_text(arguments.scheduler)} has no workers; start some with "
            "`dask worker`"
        ) from error
    return client


def _options(arguments: Namespace) -> dict[str, Any]:
    return {"n_threads": arguments.threads, "verbose": sys.stderr.isatty()}


def _model(arguments: Namespace) -> ImageClassifier:
    model = load(arguments.model)
    if not isinstance(model, ImageClassifier):
        raise ValueError(
            f"{escape_text(arguments.model)} holds a {type(model).__name__}; it must hold an "
            "ImageClassifier"
        )
    return model.set_params(**_options(arguments))


def _table(rows: Sequence[tuple[str, str]]) -> list[str]:
    names = [escape_text(name) for name, _ in rows]
    left, right = max(map(len, names)), max(len(value) for _, value in rows)
    return [
        f"{name:<{left}}  {value:>{right}}" for name, (_, value) in zip(names, rows, strict=True)
    ]


def train(arguments: Namespace) -> None:
    images, labels = load_folder(arguments.folder)
    if len({*labels}) == 1:
        only = arguments.folder / labels[0]
        is_wrapper = any(path.parent != only.absolute() for path in images.paths)
        advice = (
            f"did you mean {escape_text(only)}?"
            if is_wrapper
            else advice_on_classes(arguments.folder)
        )
        raise ValueError(
            f"{escape_text(arguments.folder)} has only one class, {escape_text(labels[0])}; "
            f"{advice}"
        )
    unlabelled = None if arguments.unlabelled is None else image_files([arguments.unlabelled])
    check_outputs([arguments.output], [*images.paths, *(unlabelled or [])], arguments.force)
    model = ImageClassifier(
        arguments.method, arguments.atoms, random_state=arguments.seed, **_options(arguments)
    )
    with _cluster(arguments):
        model.fit(images, labels, unlabelled)
    save(model.set_params(n_threads=None, verbose=False), arguments.output)

    counts = [*zip(model.classes_, map(str, model.class_counts_), strict=True)]
    print(*_table([("Class", "Images"), *counts]), "", sep="\n")
    if n_copies := len(images) - model.class_counts_.sum():
        print(f"Left out {n_copies} exact copies of other images.")
    print(
        f"Trained {arguments.method} on {model.class_counts_.sum()} images of {len(counts)} "
        f"classes: {escape_text(arguments.output)}"
    )
    if math.isnan(model.validation_score_):
        print("Its accuracy is unknown: that takes two classes with two images each.")
    else:
        low, high = model.validation_interval_
        print(
            f"Expect a mean class accuracy of {model.validation_score_:.1%} on new images like "
            f"these (95% interval: {low:.1%} to {high:.1%})."
        )


def evaluate(arguments: Namespace) -> None:
    model = _model(arguments)
    images, labels = load_folder(arguments.folder)
    if arguments.confusion:
        from sparsecode import plot

        check_outputs([arguments.confusion], [arguments.model, *images.paths], arguments.force)
    unknown = np.setdiff1d(labels, model.classes_.astype(str)).tolist()
    if unknown:
        say(
            "warning",
            f"the model never saw {escape_text(', '.join(unknown))}, whose images all count as "
            "wrong",
        )
    with _cluster(arguments):
        survey = survey_images(images.paths, model.max_side_, model._workers())
        if n_seen := int(np.isin(survey.fingerprints, model.fingerprints_).sum()):
            say(
                "warning",
                f"the model was trained on {n_seen} of these {len(images)} images, so this "
                "overstates its accuracy on new ones",
            )
        predicted = model.predict(survey.images).astype(str)

    is_right = predicted == labels
    by_class = {name: float(is_right[labels == name].mean()) for name in np.unique(labels).tolist()}
    accuracy, mean_accuracy = float(is_right.mean()), float(np.mean([*by_class.values()]))
    if arguments.json:
        print(
            json.dumps(
                {
                    "accuracy": accuracy,
                    "mean_class_accuracy": mean_accuracy,
                    "class_accuracy": by_class,
                    "unknown_classes": unknown,
                    "n_training_images": n_seen,
                }
            )
        )
    else:
        rows = [*by_class.items(), ("Accuracy", accuracy), ("Mean class accuracy", mean_accuracy)]
        lines = _table([(name, f"{value:6.1%}") for name, value in rows])
        print(*lines[:-2], "", *lines[-2:], sep="\n")
    if arguments.confusion:
        with replacing(arguments.confusion) as temporary:
            plot.confusion(labels, predicted).figure.savefig(temporary, dpi=150)  # type: ignore[union-attr]


def predict(arguments: Namespace) -> None:
    model, files = _model(arguments), image_files(arguments.images)
    damaged: dict[int, Exception] = {}
    with _cluster(arguments):
        scores = model._scores(files, damaged)
    if model.slopes_ is None:
        say(
            "warning", "the model is not calibrated, so its probabilities are rough; train it again"
        )
    classes = model.classes_.astype(str).tolist()
    results = [
        {
            "path": str(file),
            "label": classes[row.argmax()],
            "probability": float(chances.max()),
            "probabilities": dict(zip(classes, chances.tolist(), strict=True)),
            "score": float(row.max()),
            "scores": dict(zip(classes, row.tolist(), strict=True)),
        }
        for file, row, chances in zip(
            _whole(files, damaged), scores, model._probabilities(scores), strict=True
        )
    ]
    if arguments.json:
        print(json.dumps(results))
    else:
        for result in results:
            columns = escape_text(result["path"]), escape_text(result["label"])
            print(*columns, f"{result['probability']:.3f}", sep="\t")
    raise_damage(damaged)


def features(arguments: Namespace) -> None:
    model, files = _model(arguments), image_files(arguments.images)
    check_outputs([arguments.output], [arguments.model, *files], arguments.force)
    damaged: dict[int, Exception] = {}
    with _cluster(arguments):
        rows = model._transform(files, damaged)
    if len(rows):
        with replacing(arguments.output) as temporary, temporary.open("wb") as file:
            np.savez(file, features=rows, paths=[*map(str, _whole(files, damaged))])
        print(
            f"Saved {rows.shape[1]} features of {len(rows)} images: {escape_text(arguments.output)}"
        )
    raise_damage(damaged)


def _whole(files: Sequence[Path], damaged: dict[int, Exception]) -> list[Path]:
    return [file for number, file in enumerate(files) if number not in damaged]
