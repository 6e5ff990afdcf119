"""Reading a file with the library that its format names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sparsecode._text import escape_text
from sparsecode.io.image_files.formats import FORMAT_OF_SUFFIX, FORMATS, detect_format
from sparsecode.io.image_files.page import Page, PageReader


def check_link(path: Path, error: type[Exception] = FileNotFoundError) -> None:
    """Reject a dangling link, whose target may be on a drive that is unplugged."""
    if path.is_symlink() and not path.exists():
        raise error(
            f"{escape_text(path)} is a link to {escape_text(path.readlink())}, which does not exist"
        )


@contextmanager
def _open_pages(path: Path) -> Iterator[list[PageReader]]:
    """Open a file's pages. Any error while it is open names the file."""
    check_link(path)
    if not path.is_file():
        raise FileNotFoundError(f"no such image file: {escape_text(path)}")
    try:
        if (found := detect_format(path)) is None:
            alternative = "damaged, or is " if path.suffix.lower() in FORMAT_OF_SUFFIX else ""
            raise ValueError(
                f"it is {alternative}none of {', '.join(entry.name for entry in FORMATS)}"
            )
        with found.open_pages(path) as readers:
            yield readers
    except MemoryError as error:
        detail = str(error) or "needs more memory than there is"
        raise MemoryError(f"{escape_text(path)}: {escape_text(detail)}") from error
    except Exception as error:  # The libraries raise a dozen kinds on corrupt bytes.
        raise ValueError(f"cannot read image {escape_text(path)}: {escape_text(error)}") from error


def read_pages(path: str | os.PathLike[str]) -> list[Page]:
    """Read every page or frame of a file. A thumbnail is no page."""
    with _open_pages(Path(path)) as readers:
        return [read() for read in readers]


def read_page(path: str | os.PathLike[str]) -> Page:
    """Read a file that holds one image."""
    with _open_pages(Path(path)) as readers:
        if len(readers) > 1:
            raise ValueError(f"it is a stack of {len(readers)} pages or frames, and must be one")
        return readers[0]()
