"""The commands that restore a picture, a stack or a folder, and keep all else that a file holds."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sparsecode import restore
from sparsecode._text import escape_text
from sparsecode._validation import Array
from sparsecode.cli.files import check_outputs, image_files
from sparsecode.cli.no_data import Restorer, skip_no_data
from sparsecode.cli.page_sequences import find_sequences
from sparsecode.cli.restore_inputs import read_kernel, read_mask
from sparsecode.io.image_files import (
    Page,
    check_lossless,
    is_writable_format,
    read_pages,
    write_pages,
)
from sparsecode.restore.denoising import denoise_with_report
from sparsecode.restore.kernels import check_kernel_fits

_PageGrouper = Callable[[list[Array]], list[list[int]]]
"""Takes a file's pages, and returns the indices of those that are restored as one stack."""


def denoise(arguments: Namespace) -> None:
    def restorer(page: Page, verbose: bool) -> tuple[Array, str]:
        return denoise_with_report(page, arguments.sigma, arguments.method, verbose=verbose)

    _restore_files(arguments, skip_no_data(restorer), group_pages=find_sequences)


def inpaint(arguments: Namespace) -> None:
    observed = ~read_mask(arguments.mask)

    def check(pixels: Array) -> None:
        if pixels.shape[:2] != observed.shape:
            raise ValueError(
                f"it has {pixels.shape[1]} × {pixels.shape[0]} pixels, but the mask "
                f"{escape_text(arguments.mask)} has {observed.shape[1]} × {observed.shape[0]}"
            )

    def restorer(page: Page, verbose: bool) -> tuple[Array, str]:
        return restore.inpaint(page, observed=observed, verbose=verbose), ""

    _restore_files(arguments, restorer, [arguments.mask], check)


def deblur(arguments: Namespace) -> None:
    kernel = read_kernel(arguments.kernel)

    def check(pixels: Array) -> None:
        check_kernel_fits(kernel, pixels.shape[:2])

    def restorer(page: Page, verbose: bool) -> tuple[Array, str]:
        return restore.deblur(page, kernel, arguments.sigma, verbose=verbose), ""

    _restore_files(arguments, skip_no_data(restorer), [arguments.kernel], check)


def _separate_pages(pages: list[Array]) -> list[list[int]]:
    return [[index] for index in range(len(pages))]


def _restore_files(
    arguments: Namespace,
    restorer: Restorer,
    other_inputs: Sequence[Path] = (),
    check: Callable[[Array], None] = lambda pixels: None,
    group_pages: _PageGrouper = _separate_pages,
) -> None:
    targets = _targets(arguments.input, arguments.output)
    is_folder = arguments.input.is_dir()
    # A folder's sub-folders are made only once everything has been checked.
    placed = [target for target in targets.values() if not is_folder or target.parent.exists()]
    check_outputs(placed, [*targets, *other_inputs], arguments.force)
    n_pages = 0
    for source, target in targets.items():
        pages = read_pages(source)
        check_lossless(target, pages)
        with _naming(source):
            for page in pages:
                check(page.pixels)
        n_pages += len(pages)

    is_terminal = sys.stderr.isatty()
    with tqdm(total=n_pages, unit="picture", disable=not is_terminal or n_pages == 1) as bar:
        for source, target in targets.items():
            if is_folder:  # A lone file's pages are still at hand.
                pages = read_pages(source)
                target.parent.mkdir(parents=True, exist_ok=True)
            for indices in group_pages([page.pixels for page in pages]):
                names = [f"{source}, page {i + 1}" if len(pages) > 1 else source for i in indices]
                stack_name = f"{source}, from page {indices[0] + 1}"
                with _naming(names[0] if len(names) == 1 else stack_name):
                    restored, report = _restore_pages(
                        restorer, [pages[i] for i in indices], is_terminal and n_pages == 1
                    )
                for index, name, page in zip(indices, names, restored, strict=True):
                    pages[index] = page
                    if report:
                        bar.write(f"{escape_text(name)}: {report}")
                bar.update(len(indices))
            write_pages(target, pages)


def _restore_pages(restorer: Restorer, pages: list[Page], verbose: bool) -> tuple[list[Page], str]:
    """Restore one page as an image, or several of one shape as a stack."""
    stack = (
        pages[0].pixels
        if len(pages) == 1
        else np.stack([np.atleast_3d(page.pixels) for page in pages])
    )
    result, report = restorer(replace(pages[0], pixels=stack), verbose)
    frames = result.reshape(len(pages), *pages[0].pixels.shape)
    return [*map(_stored_like, pages, frames, strict=True)], report


def _targets(source: Path, target: Path) -> dict[Path, Path]:
    """Return the output for each input file."""
    files = image_files([source])
    if not source.is_dir():
        return {source: target}
    if target.exists() and not target.is_dir():
        raise ValueError(
            f"cannot write to {escape_text(target)}: it must be a folder, as {escape_text(source)} "
            "is one"
        )
    if source.resolve() in target.resolve().parents:  # Earlier results are no inputs.
        files = [file for file in files if target.resolve() not in file.resolve().parents]
        if not files:
            raise ValueError(f"{escape_text(source)} has no images outside {escape_text(target)}")
    targets = {}
    for file in files:
        output = target / file.relative_to(source)
        targets[file] = (
            output if is_writable_format(output) else output.with_name(f"{output.name}.tif")
        )
    if len({*targets.values()}) < len(targets):
        twice, _ = Counter(targets.values()).most_common(1)[0]
        raise ValueError(
            f"two images of {escape_text(source)} would both be written to {escape_text(twice)}; "
            "rename one"
        )
    return targets


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{escape_text(name)}: {escape_text(error)}") from error


def _stored_like(picture: Page, result: Array) -> Page:
    """Return the picture with the result for its pixels, in its own type and range."""
    dtype = picture.pixels.dtype
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        result = np.rint(result, out=result).clip(
            limits.min, picture.white or limits.max, out=result
        )
    return replace(picture, pixels=result.astype(dtype))
