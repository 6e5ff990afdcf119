"""The command line. This module only parses, so that --help and mistakes answer at once."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from sparsecode._text import escape_text
from sparsecode.cli.messages import one_line, say
lazy from sparsecode import __version__

_METHODS = ("best", "llc", "spm", "scspm", "kmeans")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {escape_text(message)} (see --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        print(f"sparsecode {__version__}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="sparsecode", description="Sparse coding and dictionary learning for images."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, module: str, summary: str, *, on_images: bool = False, writes: bool = False
    ) -> Any:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(module=module)
        if on_images:
            subparser.add_argument("--threads", type=int, metavar="N", help="default: all cores")
            subparser.add_argument(
                "--scheduler", metavar="ADDRESS", help="spread the images over a Dask cluster"
            )
        if writes:
            subparser.add_argument(
                "--force", action="store_true", help="replace an existing picture, or an input"
            )
        return subparser.add_argument

    add = command(
        "demo", "demo", "learn atoms, denoise a photograph and classify digits", writes=True
    )
    add(
        "--out",
        type=Path,
        default=Path("sparsecode-demo"),
        metavar="DIR",
        help="for the pictures (default: %(default)s)",
    )

    add = command("train", "classify", "train an image classifier", on_images=True, writes=True)
    add("folder", type=Path, metavar="DIR", help="one sub-folder for each class")
    add("-o", "--output", type=Path, required=True, metavar="MODEL")
    add("--method", choices=_METHODS, default="best", help="default: %(default)s")
    add("--atoms", type=int, metavar="N", help="the dictionary's size")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add("--unlabelled", type=Path, metavar="DIR", help="learn the dictionary from these images")

    add = command("evaluate", "classify", "measure a model's accuracy", on_images=True, writes=True)
    add("model", type=Path, metavar="MODEL")
    add("folder", type=Path, metavar="DIR", help="one sub-folder for each class")
    add("--json", action="store_true", help="print JSON, with accuracies as fractions")
    add("--confusion", type=Path, metavar="PICTURE", help="draw the confusion matrix")

    add = command(
        "predict", "classify", "give each image's class, and its probability", on_images=True
    )
    add("model", type=Path, metavar="MODEL")
    add("images", type=Path, nargs="+", metavar="IMAGE_OR_DIR")
    add("--json", action="store_true", help="print JSON, with every class's probability and score")

    add = command(
        "features",
        "classify",
        "save a model's features of some images",
        on_images=True,
        writes=True,
    )
    add("model", type=Path, metavar="MODEL")
    add("images", type=Path, nargs="+", metavar="IMAGE_OR_DIR")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="NPZ",
        help="gets the arrays 'features' and 'paths'",
    )

    def restoring(name: str, summary: str, extra: tuple[str, str] | None = None) -> Any:
        add = command(name, "restore", summary, writes=True)
        add("input", type=Path, metavar="IN", help="a picture, a stack or a folder")
        if extra:
            add(extra[0], type=Path, metavar=extra[0].upper(), help=extra[1])
        add("output", type=Path, metavar="OUT", help="a file, or a folder if IN is one")
        return add

    sigma_help = "of white noise, in the file's own units (default: the noise is measured)"
    add = restoring("denoise", "remove noise from images")
    add("--sigma", type=float, metavar="S", help=sigma_help)
    add("--method", choices=("best", "ksvd", "dct"), default="best", help="default: %(default)s")

    restoring("inpaint", "fill in parts of images", ("mask", "its non-zero pixels are filled"))

    add = restoring("deblur", "undo a known blur", ("kernel", "a picture of the blur of one point"))
    add("--sigma", type=float, metavar="S", help=sigma_help)

    add = command("info", "info", "show the version, instruction set and threads")
    add("--cmake-dir", action="store_true", help="print only the CMake package's folder")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = _parser().parse_args(argv)
    warnings.formatwarning = lambda message, *_, **__: one_line("warning", message)
    try:
        getattr(import_module(f"{__name__}.{arguments.module}"), arguments.command)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has gone, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        for part in getattr(error, "errors", [error]):  # Each damaged image gets its own line.
            say("error", str(part) or type(part).__name__)
        return 1
    except KeyboardInterrupt:
        if argv is None:  # A normal exit would wait for LAPACK and libsvm calls in other threads.
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(130)
        return 130
    return 0
