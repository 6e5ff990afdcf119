"""Recover a sparse complex spectrum from few measurements, by groups of two.

sparsecode works in real numbers. A complex coefficient is then two real ones, which are zero or not
together. A group Lasso knows that, and so needs fewer measurements than a penalty on each part.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np

import sparsecode as sc

N_FREQUENCIES, N_KEPT, N_MEASURED = 256, 24, 72

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sound", help="an .npz file whose samples are a sound")
parser.add_argument("--picture", default="compressed_sensing.png")
arguments = parser.parse_args()

# The signal is the strongest frequencies of a sound's loudest moment.
sound = np.load(arguments.sound)["samples"].astype(float)
start = max(np.abs(sound).argmax() - N_FREQUENCIES, 0)
spectrum = np.fft.fft(sound[start:][: 2 * N_FREQUENCIES])[:N_FREQUENCIES]
spectrum[np.argsort(np.abs(spectrum))[:-N_KEPT]] = 0
spectrum /= np.linalg.norm(spectrum)


def recover(seed: int) -> dict[str, np.ndarray]:
    sensors = (
        np.random.default_rng(seed).standard_normal((N_FREQUENCIES, 2 * N_MEASURED)).view(complex)
    )
    # Viewed as floats, real and imaginary parts take turns. The atoms are those of 1 and of i.
    x = (spectrum @ sensors).view(float)
    D = np.stack([sensors, 1j * sensors], axis=1).view(float).reshape(2 * N_FREQUENCIES, -1)
    coders = {
        "Groups of two": sc.GroupLasso(np.arange(len(D)) // 2, alpha=1e-5),
        "Separate parts": sc.BasisPursuit(),
    }
    return {
        name: sc.encode(x, D, coder, dense=True)[0].view(complex) for name, coder in coders.items()
    }


trials = [recover(seed) for seed in range(20)]
figure, axes = plt.subplots(2, sharex=True, figsize=(10, 5), layout="constrained")
for ax, name in zip(axes, trials[0], strict=True):
    errors = np.array([np.linalg.norm(trial[name] - spectrum) for trial in trials])
    print(f"{name}: exact in {np.sum(errors < 1e-4)} of 20 trials.")
    ax.vlines(range(N_FREQUENCIES), 1e-4, np.abs(trials[0][name]).clip(1e-4), label="Recovered")
    ax.plot(
        np.where(spectrum, np.abs(spectrum), np.nan),
        "o",
        color="C1",
        fillstyle="none",
        label="True",
    )
    ax.set(title=f"{name}: error {errors[0]:.0e}", ylabel="Magnitude", yscale="log", ylim=(1e-4, 1))
axes[0].legend()
axes[1].set_xlabel("Frequency")
figure.savefig(arguments.picture)
