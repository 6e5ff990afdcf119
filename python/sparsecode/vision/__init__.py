"""Image classification: descriptors, their codes, pooling, and a linear classifier."""

from sparsecode.vision.classifier import ImageClassifier
from sparsecode.vision.descriptors import Colors, DenseHOG, DenseSIFT, Patches
from sparsecode.vision.encoder import ImageEncoder
from sparsecode.vision.linear import OneVsRest
from sparsecode.vision.mixture import Mixture
from sparsecode.vision.pooling import pool
from sparsecode.vision.preprocessing import ContrastNormalizer, Whitener
from sparsecode.vision.stacked import StackedPatches

__all__ = [
    "Colors",
    "ContrastNormalizer",
    "DenseHOG",
    "DenseSIFT",
    "ImageClassifier",
    "ImageEncoder",
    "Mixture",
    "OneVsRest",
    "Patches",
    "StackedPatches",
    "Whitener",
    "pool",
]
