"""Writing a file so that a failure loses nothing."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sparsecode._text import escape_text

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces ``path`` only once it is written in full."""
    target = Path(path).resolve()
    check_writable(path)
    temporary = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def check_writable(path: PathLike) -> None:
    """Refuse an output path now, so that no long work is lost to it."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(
            f"cannot write {escape_text(path)}: it is a folder or a device, and must be a file"
        )
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {escape_text(path)}: its folder does not exist")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"cannot write {escape_text(path)}: its folder is read-only")
