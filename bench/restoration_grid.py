"""The grid on which blind restoration is scored: eight kinds of content by eight degradations.

Each kind has one image for tuning and another that is held out. Intensities span 0 to 255.
"""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

type Array = np.ndarray
type Split = Literal["tuning", "held-out"]


class GridCell(NamedTuple):
    content: str
    degradation: str
    clean: Array
    degraded: Array


def compute_psnr(image: Array, clean: Array) -> float:
    return float(10 * np.log10(255**2 / max(np.mean((image - clean) ** 2), 1e-12)))


def _crop_center(image: Array, size: int) -> Array:
    top, left = (max(0, (side - size) // 2) for side in image.shape)
    return np.asarray(image[top : top + size, left : left + size], float)


def _draw_chart(rng: Generator) -> Array:
    figure = Figure((2.4, 2.4), layout="tight")
    axes = figure.subplots()
    axes.plot(rng.standard_normal((40, 2)).cumsum(axis=0), linewidth=1)
    axes.bar(range(0, 40, 5), rng.uniform(-4, 4, 8), width=3, color="0.7")
    axes.grid()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("L"))


def _draw_screenshot(rng: Generator) -> Array:
    image = Image.new("L", (256, 256), int(rng.choice([30, 240])))
    draw = ImageDraw.Draw(image)
    for top in range(0, 256, 32):
        left, shade = int(rng.integers(0, 60)), int(rng.choice([45, 90, 200, 255]))
        draw.rounded_rectangle((left, top + 3, left + 190, top + 28), 4, shade, 128)
        text = "".join(rng.choice([*"abcdefghiklmnoprstu   0123"], 30))
        font = ImageFont.load_default(int(rng.integers(10, 15)))
        draw.text((left + 6, top + 8), text, 0 if shade > 128 else 255, font)
    return np.asarray(image)


def _draw_phantom(rng: Generator, size: int) -> Array:
    """A head of nested ellipses, with lesions of low contrast."""
    rows, columns = np.mgrid[-1 : 1 : size * 2j, -1 : 1 : size * 2j]
    image = 255.0 * (np.hypot(rows / 0.92, columns / 0.72) < 1)
    image[np.hypot(rows / 0.86, columns / 0.66) < 1] = 70
    for _ in range(10):
        (row, column), (height, width) = rng.uniform(-0.35, 0.35, 2), rng.uniform(0.03, 0.25, 2)
        is_inside = np.hypot((rows - row) / height, (columns - column) / width) < 1
        image += is_inside * rng.choice([-15, 10, 30])
    return image.reshape(size, 2, size, 2).mean(axis=(1, 3)).clip(0, 255)


def load_contents(data: Path, split: Split, size: int) -> dict[str, Array]:
    """Return one clean image of each kind, of up to ``size`` pixels a side."""
    half = int(split == "held-out")
    rng = np.random.default_rng(half)

    def read_grey(*names: str) -> Array:
        with Image.open(data / "denoise" / names[half % len(names)]) as image:
            return np.asarray(image.convert("L"), float)

    page = read_grey("varied/page.png")
    # The held-out scan is whitened, as scanners do.
    scan = (255 * 1.15 * page / ndimage.maximum_filter(page, 15)).clip(0, 255) if half else page
    micrograph = read_grey("varied/cell.png")[280:520, 310:550]
    if half:
        micrograph = np.load(data / "denoise/microscopy_crops.npz")["embryo0"]
    images = {
        "photograph": read_grey("varied/camera.png", "boat.png"),
        "texture": read_grey("varied/grass.png", "varied/gravel.png"),
        "scanned text": np.hsplit(scan, 2)[half],
        "chart": _draw_chart(rng),
        "screenshot": _draw_screenshot(rng),
        "micrograph": micrograph,
        "star field": np.hsplit(read_grey("varied/hubble_deep_field.jpg"), 2)[half],
        "medical phantom": _draw_phantom(rng, size),
    }
    return {name: _crop_center(image, size).round() for name, image in images.items()}


def _quantize(image: Array) -> Array:
    return image.round().clip(0, 255).astype(np.uint8)


def _add_correlated_noise(image: Array, rng: Generator) -> Array:
    noise = ndimage.gaussian_filter(rng.standard_normal(image.shape), 1)
    return image + 10 * noise / noise.std()


def _compress_jpeg(image: Array, rng: Generator) -> Array:
    buffer = io.BytesIO()
    Image.fromarray(_quantize(rng.normal(image, 3))).save(buffer, "JPEG", quality=60)
    return np.asarray(Image.open(buffer))


DEGRADATIONS: dict[str, Callable[[Array, Generator], Array]] = {
    "none": lambda image, rng: _quantize(image),
    "white": lambda image, rng: rng.normal(image, 5),
    "clipped white": lambda image, rng: _quantize(rng.normal(image, 25)),
    "correlated": _add_correlated_noise,
    "Poisson-Gaussian": lambda image, rng: rng.normal(2 * rng.poisson(image.clip(0) / 2), 3),
    "few photons": lambda image, rng: 50.0 * rng.poisson(image.clip(0) / 50),
    "speckle": lambda image, rng: image * rng.gamma(16, 1 / 16, image.shape),
    "JPEG": _compress_jpeg,
}


def generate_cells(data: Path, split: Split, size: int = 160) -> Iterator[GridCell]:
    rng = np.random.default_rng(int(split == "held-out"))
    for content, clean in load_contents(data, split, size).items():
        for degradation, degrade in DEGRADATIONS.items():
            yield GridCell(content, degradation, clean, degrade(clean, rng))
