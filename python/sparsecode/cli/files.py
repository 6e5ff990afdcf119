"""What the commands share: finding their inputs, and guarding what their outputs would replace."""

from collections.abc import Iterable
from pathlib import Path

from sparsecode._text import escape_text
from sparsecode.datasets import find_images
from sparsecode.io.files import check_writable
from sparsecode.io.image_files import is_image_file


def image_files(paths: Iterable[Path]) -> list[Path]:
    """Return the files that are named, and the images below the folders that are."""
    files = []
    for path in paths:
        if not path.exists() and not path.is_symlink():
            raise FileNotFoundError(f"no such file or folder: {escape_text(path)}")
        found = [*find_images(path)] if path.is_dir() else [path]
        if not found:
            raise ValueError(f"{escape_text(path)} has no images")
        files += found
    return files


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], force: bool) -> None:
    """Refuse a path that cannot be written, or that holds what only --force replaces."""
    read = {path.resolve() for path in inputs}
    for output in outputs:
        check_writable(output)
        # An empty file, such as mktemp makes, holds nothing to lose.
        if force or not output.exists() or output.stat().st_size == 0:
            continue
        if output.resolve() in read:
            raise FileExistsError(
                f"{escape_text(output)} is also an input; pass --force to replace it"
            )
        if is_image_file(output):
            raise FileExistsError(
                f"{escape_text(output)} is an existing picture; pass --force to replace it"
            )
