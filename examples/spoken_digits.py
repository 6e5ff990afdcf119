"""Recognise spoken digits by pooled shift-invariant codes (Grosse, Raina, Kwong and Ng, 2007).

The bands of a spectrogram are the channels of a recording, so an atom is a short sound that may
come at any time. A recording's features say how strongly each atom fires in it, and not when.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from scipy import fft, signal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sparsecode as sc

N_BANDS, N_ATOMS, N_FRAMES = 24, 96, 8

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("digits", help="an .npz file of 8 kHz samples, with starts, digit and take")
parser.add_argument("--picture", default="spoken_digits.png")
arguments = parser.parse_args()

data = np.load(arguments.digits)
recordings = np.split(data["samples"].astype(float), data["starts"][1 : len(data["digit"])])
is_known = data["take"] <= np.median(data["take"])

transform = signal.ShortTimeFFT.from_window("hann", 8000, 200, 120, mfft=256)
mels = np.log1p(transform.f / 700) / np.log1p(4000 / 700) * (N_BANDS + 1)
bands = (1 - np.abs(mels - np.arange(1, N_BANDS + 1)[:, None])).clip(0)
spectrograms = [np.log(bands @ transform.spectrogram(x / x.std()) + 1) for x in recordings]

# Silence is zero, so recordings can be padded to one length. Each frame's level is taken out, as
# its shape says more of the sound.
X = np.zeros((len(recordings), N_BANDS, max(s.shape[1] for s in spectrograms) + 2 * N_FRAMES), "f")
for padded, spectrogram in zip(X, spectrograms, strict=True):
    padded[:, N_FRAMES:][:, : spectrogram.shape[1]] = spectrogram - spectrogram.mean(axis=0)

coder = sc.Lasso(None, positive=True)
model = sc.convolutional.ConvolutionalLearning(
    N_ATOMS, N_FRAMES, coder, detrend=False, n_iter=10, random_state=0
).fit(X[is_known])
pooled_codes = np.sqrt(model.transform(X).toarray().reshape(len(X), N_ATOMS, -1).sum(axis=2))

cepstra = [fft.dct(spectrogram, axis=0, norm="ortho")[:13] for spectrogram in spectrograms]
pooled_mfccs = np.array([[*mfccs.mean(axis=1), *mfccs.std(axis=1)] for mfccs in cepstra])


def accuracy(features: np.ndarray) -> str:
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    classifier.fit(features[is_known], data["digit"][is_known])
    return f"{classifier.score(features[~is_known], data['digit'][~is_known]):.1%}"


print(f"On unseen takes, pooled codes get {accuracy(pooled_codes)} right.")
print(f"Pooled MFCCs get {accuracy(pooled_mfccs)}.")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
sc.plot.atoms(model.components_[:36, None, ::-1].repeat(3, axis=3), ax=left)
left.set_title("36 of the atoms: frequency against time")
means = np.array([pooled_codes[data["digit"] == digit].mean(axis=0) for digit in range(10)])
right.imshow(means[:, np.argsort(means.argmax(axis=0))], aspect="auto", cmap="Blues")
right.set(title="How strongly each atom fires", xlabel="Atom", ylabel="Digit", yticks=range(10))
figure.savefig(arguments.picture)
