"""Dictionary learners, as scikit-learn transformers."""

from sparsecode.learners.archetypes import Archetypes
from sparsecode.learners.dct import dct_dictionary
from sparsecode.learners.methods import KSVD, MOD, DictionaryLearning, KMeans, SphericalKMeans
from sparsecode.learners.sparse_pca import SparsePCA

__all__ = [
    "KSVD",
    "MOD",
    "Archetypes",
    "DictionaryLearning",
    "KMeans",
    "SparsePCA",
    "SphericalKMeans",
    "dct_dictionary",
]
