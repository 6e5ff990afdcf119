"""The event detection jobs of convolutional.py: corrupt ECGs, and planted waveforms."""

from collections.abc import Callable
from pathlib import Path

from common import Array, report, timed

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal

from sparsecode.convolutional import ConvolutionalLearning

RATE = 360
BEAT_LENGTH, BEAT_TOLERANCE = 216, round(0.075 * RATE)

type Corruption = Callable[[Array, Generator], tuple[Array, slice]]
"""Takes an ECG in millivolts. Returns a corrupt one, and the span in which beats do not count."""


def compute_f1(found: Array, expected: Array, tolerance: int) -> float:
    """Match each of the expected times with at most one of those found."""
    found, match_count, index = np.sort(found), 0, 0
    for time in np.sort(expected):
        index = max(index, int(np.searchsorted(found, time - tolerance)))
        if index < len(found) and found[index] <= time + tolerance:
            match_count, index = match_count + 1, index + 1
    return 2 * match_count / (len(found) + len(expected))


def add_artifact(ecg: Array, rng: Generator) -> tuple[Array, slice]:
    ecg[:2, 20_000:20_100] += rng.normal(0, 20, 100)
    return ecg, slice(20_000, 20_100)


def add_electrode_pop(ecg: Array, rng: Generator) -> tuple[Array, slice]:
    ecg[0, 60_000:] += 30 * np.exp(-np.arange(ecg.shape[1] - 60_000) / RATE)
    return ecg, slice(60_000, 60_000 + 3 * RATE)


def add_hum(ecg: Array, rng: Generator) -> tuple[Array, slice]:
    phases = 2 * np.pi / RATE * np.cumsum(50 + 0.03 * np.sin(np.arange(ecg.shape[1]) / 20_000))
    ecg[:2] += 0.5 * np.sin(phases) + 0.15 * np.sin(3 * phases)
    return ecg, slice(0, 0)


def add_gap(ecg: Array, rng: Generator) -> tuple[Array, slice]:
    ecg[:, 100_000:103_000] = np.nan
    return ecg, slice(100_000, 103_000)


def clip_values(ecg: Array, rng: Generator) -> tuple[Array, slice]:
    """The tops of the beats are cut, and the amplifier stays at its rail for five seconds."""
    ecg[:2] = ecg[:2].clip(max=0.6)
    ecg[:2, 150_000 : 150_000 + 5 * RATE] = 0.6
    return ecg, slice(150_000, 150_000 + 5 * RATE)


def add_noise_channel(ecg: Array, rng: Generator) -> tuple[Array, slice]:
    return np.vstack([ecg, rng.normal(0, 100, ecg.shape[1])]), slice(0, 0)


def find_beats_by_band_pass(lead: Array) -> Array:
    sections = signal.butter(2, (8, 20), "band", fs=RATE, output="sos")
    envelope = np.abs(signal.sosfiltfilt(sections, np.nan_to_num(lead)))
    return signal.find_peaks(envelope, np.percentile(envelope, 99) / 2, distance=72)[0]


def beats(data: Path) -> None:
    """The F1 of the beats, but for those within half an atom of a corrupt span."""
    clean = np.load(data / "signals" / "ecg.npz")["X"] / 200
    expected = np.load(data / "signals" / "ecg_beats.npy")
    defects: list[Corruption] = [
        clip_values,
        add_artifact,
        add_electrode_pop,
        add_hum,
        add_noise_channel,
        add_gap,
    ]
    cases = {"clean": [], **{add.__name__: [add] for add in defects}, "all": defects}
    report("ECG", "1 atom", "2 atoms", "4 atoms", "Band-pass", "Seconds, 1 atom")
    for name, corruptions in cases.items():
        ecg, rng, counts = clean.copy(), np.random.default_rng(0), np.ones(clean.shape[1], bool)
        for corrupt in corruptions:
            ecg, span = corrupt(ecg, rng)
            if span.stop:
                counts[span.start - BEAT_LENGTH // 2 : span.stop + BEAT_LENGTH // 2] = False
        observed = ~np.isnan(ecg)[None] if np.isnan(ecg).any() else None

        def find_beats(n_atoms: int) -> Array:
            model = ConvolutionalLearning(n_atoms, BEAT_LENGTH, random_state=0)
            events = model.fit(ecg[None], observed=observed).find_events(
                ecg[None], observed=observed
            )
            return events["peak"].clip(0, len(counts) - 1)

        seconds, first = timed(lambda: find_beats(1))
        results = first, find_beats(2), find_beats(4), find_beats_by_band_pass(ecg[0])
        scores = [
            compute_f1(found[counts[found]], expected[counts[expected]], BEAT_TOLERANCE)
            for found in results
        ]
        report(name, *scores, seconds)


def plant_events(
    rng: Generator, noise_level: float, length: int = 100_000
) -> tuple[Array, Array, Array]:
    """Return a signal, its three waveforms, and the times of their middles."""
    times = np.linspace(-1, 1, 48)
    waveforms = np.array(
        [
            (1 - 40 * times**2) * np.exp(-20 * times**2),
            np.sin(14 * times) * np.exp(-5 * times**2),
            np.sin(26 * (times + 1)) * np.exp(-4 * times**2),
        ]
    )
    waveforms /= np.linalg.norm(waveforms, axis=1, keepdims=True)
    noise = signal.lfilter([1], [1, -0.8], rng.standard_normal(length))
    values, starts = (
        noise_level * noise / noise.std(),
        rng.integers(length - 48, size=length // 250),
    )
    for start in starts:
        values[start : start + 48] += 10 ** rng.random() * waveforms[rng.integers(3)]
    return values, waveforms, starts + 24


def score_best_threshold(envelope: Array, expected: Array) -> float:
    """Return the best F1 of the envelope's peaks, over thresholds and spacings."""
    scores = []
    for distance in (8, 16, 24, 36):
        peaks = signal.find_peaks(envelope, distance=distance)[0]
        ranked = peaks[np.argsort(-envelope[peaks])]
        sizes = np.linspace(0.3, 1.5, 49) * len(expected)
        scores += [compute_f1(ranked[: int(size)], expected, 12) for size in sizes]
    return max(scores)


def quiet_events(data: Path) -> None:
    """Amplitudes from 1 to 10 in AR(1) noise, whose spectrum the matched filters know."""
    report("Noise", "find_events", "Band-pass", "Matched filters")
    sections = signal.butter(2, (0.05, 0.45), "band", output="sos")
    for noise_level in (0.05, 0.15, 0.3, 0.5):
        rows = []
        for seed in range(3):
            values, waveforms, expected = plant_events(np.random.default_rng(seed), noise_level)
            model = ConvolutionalLearning(3, 64, random_state=seed).fit(values[None, None])
            found = model.find_events(values[None, None])["peak"]
            white, filters = (signal.lfilter([1, -0.8], 1, part) for part in (values, waveforms))
            matches = [np.correlate(white, taps / np.linalg.norm(taps), "same") for taps in filters]
            band = ndimage.gaussian_filter1d(signal.sosfiltfilt(sections, values) ** 2, 4)
            baselines = (
                score_best_threshold(envelope, expected)
                for envelope in (band, np.max(matches, axis=0))
            )
            rows.append([compute_f1(found, expected, 12), *baselines])
        report(noise_level, *np.mean(rows, axis=0))
