"""Split word embeddings into concepts (Arora, Li, Liang, Ma and Risteski, 2018).

A word has several senses and traits. So its vector is more like a sum of a few atoms than like the
centre of one cluster.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import sparsecode as sc

N_ATOMS, N_NONZERO = 1024, 8

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "model", help="a folder with model.safetensors and vocab.txt, or a name on the Hub"
)
parser.add_argument(
    "--words", nargs="+", default=["bank", "mouse", "spring", "python", "queen", "jazz"]
)
parser.add_argument("--picture", default="concepts.png")
arguments = parser.parse_args()

folder = Path(arguments.model)
if not folder.is_dir():
    for name in ("model.safetensors", "vocab.txt"):
        folder = Path(hf_hub_download(arguments.model, name)).parent
tokens = np.array((folder / "vocab.txt").read_text("utf-8").splitlines())
is_word = np.array([token.isascii() and token.isalpha() and len(token) > 2 for token in tokens])
table = load_file(folder / "model.safetensors")["embeddings.word_embeddings.weight"][is_word]
words, vectors = tokens[is_word].tolist(), normalize(table - table.mean(axis=0))
unseen, train = np.split(np.random.default_rng(0).permutation(vectors), [2000])

models = {
    f"{N_NONZERO} of {N_ATOMS} atoms": sc.KSVD(N_ATOMS, sc.OMP(N_NONZERO), random_state=0),
    f"k-means of {N_ATOMS}": sc.KMeans(N_ATOMS, random_state=0),
    f"PCA of {N_NONZERO}": PCA(N_NONZERO, random_state=0),
}
for name, model in models.items():
    rebuilt = model.fit(train).inverse_transform(model.transform(unseen))
    error = np.square(unseen - rebuilt).sum(axis=1).mean()
    print(f"Squared error on unseen words, by {name}: {error:.3f}.")

learner = next(iter(models.values()))
figure, axes = plt.subplots(len(arguments.words), figsize=(9, 7), sharex=True, layout="constrained")
for ax, word in zip(axes, arguments.words, strict=True):
    code = learner.transform(vectors[[words.index(word)]]).toarray()[0]
    largest = np.argsort(-np.abs(code))[:3]
    closeness = np.sign(code[largest, None]) * learner.components_[largest] @ vectors.T
    names = [", ".join(words[i] for i in np.argsort(-row)[:5]) for row in closeness]
    ax.barh(names[::-1], np.abs(code[largest])[::-1])
    ax.set_title(word, loc="left", fontweight="bold")
axes[-1].set_xlabel("Size of the coefficient, on the atom that is nearest to these words")
figure.savefig(arguments.picture)
