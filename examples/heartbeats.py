"""Learn the waveforms of a heartbeat from a noisy ECG, and use them to remove the noise.

Both methods see only the noisy recording, and are told the level of the noise.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import pywt

import sparsecode as sc

SIGMA = 0.1  # millivolts

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("ecg", help="an .npz file whose X has one lead a row, at 200 units a millivolt")
parser.add_argument("--picture", default="heartbeats.png")
arguments = parser.parse_args()

clean = np.load(arguments.ecg)["X"] / 200
clean = clean[:, : clean.shape[1] // 64 * 64]  # as the wavelets need
noisy = clean + np.random.default_rng(0).normal(0, SIGMA, clean.shape)

# An atom enters only where it matches better than noise would.
model = sc.convolutional.ConvolutionalLearning(4, 256, sc.Lasso(3 * SIGMA), random_state=0)
codes = model.fit_transform(noisy[None])
denoised = (model.inverse_transform(codes) + model.baseline(noisy[None]))[0]

# The baseline thresholds undecimated wavelets, which do not depend on the shift either.
coarse, *details = pywt.swt(noisy, "sym4", level=6, trim_approx=True)
kept = [pywt.threshold(detail, 3 * SIGMA, "hard") for detail in details]
wavelets = pywt.iswt([coarse, *kept], "sym4")


def decibels(estimate: np.ndarray) -> str:
    return f"{10 * np.log10(clean.var(axis=1).mean() / np.mean((estimate - clean) ** 2)):.1f} dB"


print(
    f"Signal to noise: learnt waveforms {decibels(denoised)}, wavelets {decibels(wavelets)}, "
    f"the noisy recording {decibels(noisy)}."
)

figure, axes = plt.subplot_mosaic(
    "ab;ac", figsize=(12, 6), width_ratios=[2, 3], layout="constrained"
)
sc.plot.atoms(model, ax=axes["a"]).set_title("The waveforms, in both leads")
start = noisy[:, 2000:3500]
sc.plot.activations(start, model.find_events(start[None]), model, ax=axes["b"])
axes["b"].set_title("The events of the noisy recording")
axes["c"].plot(clean[0, 2000:3500], color="silver", linewidth=2, label="Clean")
axes["c"].plot(denoised[0, 2000:3500], linewidth=1, label="Denoised")
axes["c"].set(xlabel="Sample", ylabel="First lead, mV")
axes["c"].legend(loc="upper right")
figure.savefig(arguments.picture)
