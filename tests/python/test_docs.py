"""Every Python example in the manual runs, and prints what it says."""

import doctest
import os
import re
from pathlib import Path

import pytest
from matplotlib import pyplot

from sparsecode import encoding

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, stripes_folder, monkeypatch, capsys):
    monkeypatch.chdir(stripes_folder.parent)
    if page.name == "prostate.md":
        if "SPARSECODE_DATA" not in os.environ:
            pytest.skip("it needs the data sets of docs/benchmarks.md, in SPARSECODE_DATA")
        monkeypatch.chdir(Path(os.environ["SPARSECODE_DATA"]) / "regression")
    names = {"__name__": "__main__"}
    for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(block, names)
        assert capsys.readouterr().out.splitlines() == re.findall(
            r"^ *print\(.*\)  # (.*)$", block, re.MULTILINE
        )
    pyplot.close("all")


def test_the_docstring_example():
    assert doctest.testmod(encoding) == (0, 2)
