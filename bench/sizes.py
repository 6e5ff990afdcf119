"""The README's chart: the Lasso and LS-OMP beside SPAMS, from 2 atoms to 20,000."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from common import N_CORES, RESULTS, embeddings, report, run_parts, write_json

import coder_peers as peers
import numpy as np
from coders import Input, learnt_embeddings, learnt_patches, measure
from few_atoms import STAINS, mixtures, optical_densities
from matplotlib.figure import Figure

import sparsecode as sc

COLOURS = {"Lasso": "#08519c", "LS-OMP": "#d95f02"}
MARKERS = {"pixels": "o", "mixtures": "s", "patches": "^", "embeddings": "D"}


def inputs(data: Path) -> Iterator[tuple[Input, int]]:
    """Yield each input, with how many of its signals to code."""
    for n_atoms in (2, 3):
        yield (
            Input("pixels", optical_densities(data, 10**6), STAINS[:n_atoms], (0.01,), (2,)),
            10**6,
        )
    for n_atoms in (4, 8, 16):
        yield Input("mixtures", *mixtures(10**5, n_atoms, 32), (0.01,), (n_atoms // 2,)), 10**5
    for size, n_atoms, count in (
        (5, 32, 4),
        (6, 100, 4),
        (8, 256, 8),
        (11, 500, 12),
        (16, 1024, 12),
    ):
        yield learnt_patches(data, size, n_atoms, (0.1,), (count,)), min(10**5, 10**7 // n_atoms)
    for n_atoms in (2048, 4096, 8192):
        yield learnt_embeddings(n_atoms, (0.1,), (32,)), 5000
    table = embeddings()
    yield Input("embeddings", table[20_000:], table[:20_000], (0.1,), (32,)), 5000


def rows(data: Path) -> Iterator[dict[str, Any]]:
    for case, count in inputs(data):
        are_parts = case.name in ("pixels", "mixtures")
        contests = {
            "Lasso": partial(peers.lasso, alpha=case.alphas[0], positive=are_parts),
            "LS-OMP": partial(peers.ls_omp, coder=sc.LSOMP(case.counts[0])),
        }
        for coder, make in contests.items():
            for dtype in ("float32", "float64"):
                X, D = case.X[:count].astype(dtype), case.D.astype(dtype)
                labels = {"coder": coder, "input": case.name, "atoms": len(D), "type": dtype}
                yield labels | measure(coder, make, X, D, N_CORES)


def draw(found: list[dict[str, Any]]) -> None:
    ax = Figure((7.5, 3.8), layout="constrained").subplots()
    for coder, colour in COLOURS.items():
        for dtype, style in (("float64", "-"), ("float32", "--")):
            own = [row for row in found if (row["coder"], row["type"]) == (coder, dtype)]
            atoms, ratios = np.transpose([(row["atoms"], row["ratio"]) for row in own])
            ax.plot(atoms, ratios, style, color=colour, label=f"{coder}, {dtype}")
            for row in own:
                ax.plot(row["atoms"], row["ratio"], MARKERS[row["input"]], color=colour, ms=4)
    for name, marker in MARKERS.items():
        ax.plot([], [], marker, color="grey", ms=4, label=name.capitalize())
    ax.set(xscale="log", yscale="log", xlabel="Atoms", ylabel="Times as fast as SPAMS")
    ax.set_yticks([1, 2, 4, 8, 16, 32], labels=["1", "2", "4", "8", "16", "32"])
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.minorticks_off()
    ax.axhline(1, color="black", linewidth=0.8)
    ax.grid(axis="y", alpha=0.3)
    ax.spines[["top", "right"]].set_visible(False)
    ax.figure.legend(loc="outside right upper", frameon=False)
    ax.figure.savefig(RESULTS / "sizes.png", dpi=110)


def chart(data: Path) -> None:
    found = []
    for row in rows(data):
        if not found:
            report(*row)
        report(*row.values())
        found.append(row)
    write_json("sizes", found)
    draw(found)


if __name__ == "__main__":
    run_parts(__doc__, chart)
