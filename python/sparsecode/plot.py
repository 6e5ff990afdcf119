"""Pictures of atoms, fits, paths, scores and graphs. Each takes ``ax=``, and returns it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
lazy from matplotlib import pyplot

from sparsecode._text import escape_text
from sparsecode._validation import Array, as_matrix, as_real_array
from sparsecode.convolutional.shapes import find_peak_offsets
from sparsecode.io.mosaic import atom_mosaic, patch_shape

try:
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("plotting needs matplotlib: pip install 'sparsecode[plot]'") from error

__all__ = ["activations", "atoms", "confusion", "graph", "history", "path", "validation"]

_MOST_NUMBERED_CLASSES = 20
_MOST_NUMBERED_WAVEFORMS = 64
_MOST_NAMED_FEATURES = 10  # as many as there are colours
_CRITERIA = frozendict(aic="AIC", bic="BIC", cp="Mallows's Cp", adjusted_r2="Adjusted R²")


def _axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    return pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def _as_text(label: Any) -> str:
    """Escape unprintable characters in ``label``, and the dollar signs that start mathtext."""
    return escape_text(label).replace("$", r"\$")


def _least_positive(alphas: Array) -> float:
    return alphas[alphas > 0].min() if alphas.any() else 1.0


def _scale_alphas(ax: Axes, alphas: Array) -> None:
    """Make the axis descend through the alphas, on a log scale that has a place for zero."""
    decade = 10.0 ** np.floor(np.log10(_least_positive(alphas)))
    ax.set_xscale("symlog", linthresh=decade, linscale=0.3)
    if alphas.max() > alphas.min():
        ax.set_xlim(alphas.max(), alphas.min())


def atoms(D: Any, shape: Sequence[int] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw atoms, or a learner's, in a grid: as patches, or as waveforms with a line a channel.

    ``shape`` is one atom's: (height, width[, 3]), or (length,). Convolutional atoms have their
    own. Others are square patches, grey or colour, if they can be, and otherwise waveforms.
    """
    values = _get_weighted_atoms(D)
    if not 2 <= values.ndim <= 4 or values.size == 0:
        raise ValueError(f"D has shape {values.shape}; it must hold one or more atoms, one a row")
    if values.ndim == 4:
        is_colour = values.shape[1] == 3
        shape = (*values.shape[2:], 3) if is_colour else values.shape[2:]
        values = (np.moveaxis(values, 1, 3) if is_colour else values).reshape(-1, math.prod(shape))
    elif values.ndim == 2 and len(shape or patch_shape(values.shape[1]) or [0]) == 1:
        values = values.reshape(len(values), -1, shape[0] if shape else values.shape[1])
    if values.ndim == 3:
        return _waveforms(values, ax)
    mosaic = atom_mosaic(values, shape)
    ax = _axes(ax, (6, 6))
    ax.imshow(mosaic, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    ax.set_axis_off()
    return ax


def _waveforms(values: Array, ax: Axes | None) -> Axes:
    count, n_channels, length = values.shape
    n_columns = math.isqrt(count - 1) + 1
    rows, columns = np.divmod(np.arange(count), n_columns)
    peaks = np.abs(values).max(axis=(1, 2), keepdims=True)
    heights = 0.45 * values / np.where(peaks > 0, peaks, 1) - rows[:, None, None]
    times = columns[:, None] + np.linspace(0.05, 0.95, length)
    ax = _axes(ax, (7, 1 + 4 * (rows[-1] + 1) / n_columns))
    for channel in range(n_channels):
        lines = np.stack([times, heights[:, channel]], axis=2)
        ax.add_collection(LineCollection([*lines], colors=f"C{channel}", linewidths=1))
    for number in range(count if count <= _MOST_NUMBERED_WAVEFORMS else 0):
        ax.text(columns[number] + 0.05, 0.45 - rows[number], str(number), va="top", color="grey")
    ax.autoscale_view()
    ax.set_axis_off()
    return ax


def activations(signal: ArrayLike, code: Any, D: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a recording or a picture, and mark where each convolutional atom fires on it.

    ``signal`` has shape ``(n_channels, *size)``. ``code`` is its events, from ``find_events``, or
    its row of the codes over ``D``, the atoms or a learner. A mark stands at its event's peak, and
    its area is proportional to the amplitude.
    """
    values, atoms = as_real_array("signal", signal).astype(float), _get_weighted_atoms(D)
    shape = atoms.shape
    numbers, peaks, amplitudes = _locate_marks(values, code, atoms)
    coordinates = [*peaks.T]
    areas = 60 * np.abs(amplitudes) / (np.abs(amplitudes).max(initial=0) or 1)
    if values.ndim == 3:
        ax = _axes(ax, (6, 6))
        ax.imshow(values.mean(axis=0), cmap="gray")
        ax.set_axis_off()
    else:
        # Each atom has a row of marks, and the channels stand above them all.
        ax = _axes(ax, (9, 4))
        height = max(shape[0], 4) / len(values) * 1.5
        spans = np.ptp(values, axis=1, keepdims=True)
        traces = (values - values.min(axis=1, keepdims=True)) / np.where(spans > 0, spans, 1)
        for place, trace in enumerate(traces[::-1]):
            ax.plot(shape[0] + height * (place + trace), color="black", linewidth=0.7)
        ax.set(xlabel="Sample", ylabel="Atom", yticks=range(0, shape[0], 1 + shape[0] // 12))
        coordinates.insert(0, numbers)
    ax.scatter(coordinates[1], coordinates[0], areas, [f"C{number}" for number in numbers])
    return ax


def _get_weighted_atoms(D: Any) -> Array:
    """Return the atoms, with each channel in units of its noise if a learner has weighted them."""
    values = as_real_array("D", getattr(D, "components_", D))
    weights = getattr(D, "channel_weights_", None)
    return values if weights is None else values * weights[:, None]


def _locate_marks(values: Array, code: Any, atoms: Array) -> tuple[Array, Array, Array]:
    """Return each mark's atom, its peak as a row of coordinates, and its amplitude."""
    fits = values.ndim in (2, 3) and atoms.ndim == values.ndim + 1
    if fits and isinstance(code, np.ndarray) and code.dtype.names:
        if len(np.unique(code["recording"])) > 1:
            raise ValueError(
                'code has the events of several recordings; pass events[events["recording"] == i]'
            )
        return code["atom"], code["peak"].reshape(len(code), values.ndim - 1), code["amplitude"]
    maps = (len(atoms), *np.subtract(values.shape[1:], atoms.shape[2:]) + 1) if fits else ()
    if not fits or math.prod(np.shape(code)) != math.prod(maps):
        raise ValueError(
            f"signal has shape {values.shape}, code {np.shape(code)} and D {atoms.shape}; they "
            "must be (n_channels, *size), its one row of codes, and "
            "(n_atoms, n_channels, *atom_size)"
        )
    found = sparse.coo_array(code).reshape(1, -1)
    indices, *corners = np.unravel_index(found.col, maps)
    return indices, np.column_stack(corners) + find_peak_offsets(atoms)[indices], found.data


def history(learner: Any, *, ax: Axes | None = None, **line: Any) -> Axes:
    """Draw a learner's objective, or an array of its values, against the iteration."""
    values = np.asarray(getattr(learner, "history_", learner))
    if values.ndim != 1:
        raise ValueError(
            f"learner must be fitted, or be a 1-D array of objectives; got {learner!r}"
        )
    ax = _axes(ax)
    ax.plot(np.arange(1, len(values) + 1), values, **line)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Iteration", ylabel="Objective")
    return ax


def path(
    alphas: ArrayLike,
    coefs: ArrayLike,
    names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw what `lasso_path` returns. ``names`` labels the largest coefficients."""
    alphas, coefs = np.asarray(alphas), as_real_array("coefs", coefs)
    if coefs.shape[1:] != (alphas.size,):
        raise ValueError(
            f"coefs has shape {coefs.shape}; it must have one column for each of the "
            f"{alphas.size} alphas. Of several classes or targets, pass one: coefs[0]"
        )
    ax = _axes(ax)
    # Between knots the path is straight in alpha, which a logarithmic axis bends.
    smallest = _least_positive(alphas)
    points = np.union1d(alphas, np.geomspace(smallest, max(alphas.max(), smallest), 200))
    order = np.argsort(alphas)
    sizes = np.abs(coefs).max(axis=1)
    named_lines = []
    for rank, feature in enumerate(np.argsort(-sizes)[: np.count_nonzero(sizes)]):
        label = (
            _as_text(names[feature]) if names is not None and rank < _MOST_NAMED_FEATURES else None
        )
        lines = ax.plot(
            points, np.interp(points, alphas[order], coefs[feature, order]), label=label
        )
        if label is not None:
            named_lines += lines
    _scale_alphas(ax, points)
    ax.set(xlabel="alpha", ylabel="Coefficient")
    if names is not None:
        # Without handles, a name that starts with an underscore would be omitted.
        ax.legend(handles=named_lines, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return ax


def validation(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the scores by which a regression model chose its alpha or its size, and mark that."""
    model = model[-1] if hasattr(model, "steps") else model  # a Pipeline
    if not hasattr(model, "criterion_"):
        raise ValueError(
            f"model must be fitted, with an alpha or n_nonzero that it chose; got {model!r}"
        )
    is_subset = hasattr(model, "sizes_")
    name, rule = ("n_nonzero", model.n_nonzero) if is_subset else ("alpha", model.alpha)
    candidates = model.sizes_ if is_subset else model.alphas_
    chosen = getattr(model, f"{name}_")
    ax = _axes(ax)
    (line,) = ax.plot(candidates, model.criterion_, marker=".")
    ax.axvline(chosen, color=line.get_color(), linestyle="--", label=f"{name} = {chosen:.4g}")
    if is_subset:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        _scale_alphas(ax, candidates)
    held_out = f"Held-out {'log loss' if hasattr(model, 'classes_') else 'mean squared error'}"
    ax.set(xlabel="Subset size" if is_subset else "alpha", ylabel=_CRITERIA.get(rule, held_out))
    ax.legend(frameon=False)
    return ax


def confusion(y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw what share of each true class went to each predicted one, in percent."""
    truth, guesses = np.asarray(y_true), np.asarray(y_pred)
    if truth.ndim != 1 or truth.shape != guesses.shape:
        raise ValueError(
            f"y_true and y_pred must be 1-D and equally long, got shapes {truth.shape} and "
            f"{guesses.shape}"
        )
    both = np.concatenate([truth, guesses])
    classes, numbers = np.unique(
        both.astype(str) if both.dtype == object else both, return_inverse=True
    )
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, tuple(numbers.reshape(2, -1)), 1)
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)

    side = min(3 + 0.3 * len(classes), 20)
    ax = _axes(ax, (side, side))
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    names = [_as_text(name) for name in classes]
    ax.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 2 else 0)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="Predicted class", ylabel="True class")
    is_numbered = (shares >= 0.5) & (len(classes) <= _MOST_NUMBERED_CLASSES)
    for row, column in np.argwhere(is_numbered).tolist():
        colour = "white" if shares[row, column] > 50 else "black"
        ax.text(
            column,
            row,
            f"{shares[row, column]:.0f}",
            ha="center",
            va="center",
            color=colour,
            size=8,
        )
    return ax


def graph(
    W: Any,
    positions: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw a graph, darker where links are stronger, with samples coloured by their labels.

    Without ``positions``, the samples stand on a circle, in the order of their labels.
    """
    links = sparse.coo_array(sparse.triu(sparse.csr_array(W), 1))
    count = links.shape[0]
    numbers = (
        np.zeros(count, int)
        if labels is None
        else np.unique(np.asarray(labels).astype(str), return_inverse=True)[1]
    )
    is_circle = positions is None
    if positions is None:
        angles = 2 * math.pi * np.argsort(np.argsort(numbers, kind="stable")) / len(numbers)
        positions = np.column_stack([np.cos(angles), np.sin(angles)])
    points = as_matrix("positions", positions, "n_samples")[:, :2]
    if links.shape != (count, count) or points.shape != (count, 2) or len(numbers) != count:
        raise ValueError(
            f"W has shape {links.shape}; it must be square, with one position and one label "
            "for each row"
        )

    ax = _axes(ax, (6, 6))
    colours = np.zeros((links.nnz, 4))
    colours[:, 3] = 0.8 * np.sqrt(np.abs(links.data) / (np.abs(links.data).max(initial=0) or 1))
    lines = np.stack([points[links.row], points[links.col]], axis=1)
    if is_circle:  # Straight links between neighbours would hide under the rim.
        along = np.linspace(0, 1, 15)[:, None]
        lines = ((1 - along) * lines[:, :1] + along * lines[:, 1:]) * (1 - along * (1 - along))
    ax.add_collection(LineCollection([*lines], colors=colours, linewidths=0.7))
    ax.scatter(
        points[:, 0], points[:, 1], c=numbers % 10, cmap="tab10", vmin=0, vmax=9, s=18, zorder=2
    )
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax
