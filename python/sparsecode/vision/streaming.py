"""Running a function over many images, on threads or on a Dask cluster, a few at a time."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from sparsecode._text import escape_text
from sparsecode._validation import Array
from sparsecode.datasets import ImageFiles
from sparsecode.io.image_files import Page
from sparsecode.io.images import ImageLike, to_page, to_pixels
from sparsecode.io.value_ranges import Levels, ValueRanges, apply_value_range, measure_levels
from sparsecode.parallel.threads import pool_size, run_on_one_core, thread_pool, wait_for_result

_GROUP_SIZE = 4
_REMOTE_GROUP_SIZE = 32


def as_image_list(images: Any) -> Sequence[ImageLike]:
    """Return something that can be indexed cheaply, with no image decoded."""
    if isinstance(images, ImageFiles):
        images = images.paths
    elif isinstance(images, np.ndarray) and images.dtype.kind in "biuf":
        if images.ndim not in (3, 4):
            raise ValueError(
                f"images has shape {images.shape}; as one array it must be (n, height, "
                "width[, channels])"
            )
        if images.ndim == 3 and images.shape[2] in (3, 4) and images.shape[1] > 4:
            raise ValueError(
                f"images has shape {images.shape}, which is one image in colour; put it in a list"
            )
    elif isinstance(images, str | os.PathLike | Image.Image):
        raise TypeError("images must be a sequence of images; put a single one in a list")
    elif not isinstance(images, Sequence):
        images = [*images]
    if len(images) == 0:
        raise ValueError("images is empty; it must hold at least one image")
    return images


def evenly_spaced(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


class _BadImage(ValueError):
    """Carries the error that reading an image gave, so that the others can go on."""


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        raise _BadImage(error) from error


def read_page(image: ImageLike) -> Page:
    """Decode an image, in a function that `Workers` maps."""
    with _reading():
        return to_page(image)


def read_levels(image: ImageLike) -> Levels | None:
    """Decode an image and measure the range of its values, in such a function."""
    with _reading():
        return measure_levels(to_page(image))


def read_pixels(image: ImageLike, n_channels: int | None, side: int | None) -> Array:
    """Return enough of an image's pixels to scale it to ``side``, in such a function."""
    with _reading():
        # From three times the final size, resampling is as good as from the whole.
        return to_pixels(image, n_channels, side and 3 * side)


def scale_image(image: ImageLike, ranges: ValueRanges) -> Page:
    """Decode an image and apply its data set's black and white, in such a function."""
    with _reading():
        return apply_value_range(to_page(image), ranges)


def _call_on_scaled(
    function: Callable[..., Any], ranges: ValueRanges, image: ImageLike, *arguments: Any
) -> Any:
    return function(scale_image(image, ranges), *arguments)


def _run_group(function: Callable[..., Any], group: list[tuple[Any, ...]]) -> list[Any]:
    results = []
    for arguments in group:
        try:
            results.append(function(*arguments))
        except _BadImage as error:
            results.append(_BadImage(*error.args))
    return results


def _active_client() -> Any:
    """Return the default Dask client, or None if there is none or the caller is a Dask task.

    A task that waited for tasks of its own could hold the only thread that can run them.
    """
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    with suppress(ValueError):
        distributed.get_worker()
        return None
    with suppress(ValueError):
        return distributed.default_client()
    return None


@contextmanager
def _workers(function: Callable[..., Any], n_threads: int | None) -> Iterator[tuple[Any, int, int]]:
    """Yield a way to submit a group of images, the number of workers, and the size of a group."""
    if (client := _active_client()) is not None:
        # The result of a task, unlike scattered data, is made again if its worker dies.
        shared = client.submit(list, [function], pure=False)
        size = max(1, sum(client.nthreads().values()))

        def submit_remotely(group: list[tuple[Any, ...]]) -> Any:
            # A worker has a working directory of its own.
            group = [
                (Path(image).absolute() if isinstance(image, str | os.PathLike) else image, *rest)
                for image, *rest in group
            ]
            return client.submit(_run_remote_group, shared, group, pure=False)

        yield submit_remotely, size, _REMOTE_GROUP_SIZE
        return
    with thread_pool(n_threads) as submit:
        yield partial(submit, _run_group, function), pool_size(n_threads), _GROUP_SIZE


def _run_remote_group(shared: list[Any], group: list[tuple[Any, ...]]) -> list[Any]:
    return run_on_one_core(_run_group, shared[0], group)  # Dask runs one task a core


@dataclass
class Workers:
    """Maps functions over images.

    Attributes
    ----------
    damaged : dict, optional
        Gets the error of each image that cannot be read, by its number, and that image is passed
        over. Without it, one error names all such images, once the others are done.
    value_ranges : mapping, optional
        Images are scaled by these before a function gets them.
    """

    n_threads: int | None
    verbose: bool
    damaged: dict[int, Exception] | None = None
    value_ranges: ValueRanges | None = None

    @property
    def are_local(self) -> bool:
        """Whether they share our memory. If not, making a thing again beats sending it."""
        return _active_client() is None

    def map(
        self,
        function: Callable[..., Any],
        images: Sequence[ImageLike],
        label: str,
        numbers: Sequence[int] | None = None,
        extra: Callable[[int], Any] | None = None,
    ) -> Iterator[Any]:
        """Yield ``function(image)`` in order, or ``function(image, extra(number))``."""
        numbers = range(len(images)) if numbers is None else numbers
        damaged = {} if self.damaged is None else self.damaged
        if self.value_ranges:
            function = partial(_call_on_scaled, function, self.value_ranges)
        tasks = ((images[n], extra(n)) if extra else (images[n],) for n in numbers)
        results = tqdm(
            _in_order(function, tasks, self.n_threads),
            label,
            len(numbers),
            unit="image",
            disable=not self.verbose or len(numbers) < 2,
        )
        for result, number in zip(results, numbers, strict=True):
            if isinstance(result, _BadImage):
                damaged[number] = _named(result.args[0], images[number], number)
            elif self.damaged is not None or not damaged:
                yield result
        if self.damaged is None:
            raise_damage(damaged)


def _in_order(
    function: Callable[..., Any], tasks: Iterator[tuple[Any, ...]], n_threads: int | None
) -> Iterator[Any]:
    pending: deque[Any] = deque()
    with _workers(function, n_threads) as (submit, n_workers, group_size):
        while group := [*islice(tasks, group_size)]:
            pending.append(submit(group))
            if len(pending) > 4 * n_workers:
                yield from _wait_for_group(pending.popleft())
        while pending:
            yield from _wait_for_group(pending.popleft())


def _wait_for_group(future: Any) -> list[Any]:
    return wait_for_result(future) if isinstance(future, Future) else future.result()


def _named(error: Exception, image: ImageLike, number: int) -> Exception:
    is_path = isinstance(image, str | os.PathLike)
    name = escape_text(image) if is_path else f"images[{number}]"
    return error if name in str(error) else ValueError(f"{name}: {escape_text(error)}")


class DamagedImages(ValueError):
    """One error for several images that cannot be read."""

    def __init__(self, errors: Sequence[Exception]) -> None:
        super().__init__(errors)
        self.errors = errors

    def __str__(self) -> str:
        return "\n".join([f"{len(self.errors)} images cannot be read:", *map(str, self.errors)])


def raise_damage(damaged: dict[int, Exception]) -> None:
    if errors := [*damaged.values()]:
        raise errors[0] if len(errors) == 1 else DamagedImages(errors)
