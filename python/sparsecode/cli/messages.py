"""Warnings and errors, one line each, on the standard error stream."""

import sys

from sparsecode._text import escape_text


def one_line(kind: str, message: object) -> str:
    return f"sparsecode: {kind}: {escape_text(' '.join(str(message).split()))}\n"


def say(kind: str, message: object) -> None:
    sys.stderr.write(one_line(kind, message))
