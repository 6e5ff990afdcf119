"""Shift-invariant sparse coding of recordings and whole pictures.

``X`` has shape ``(n_samples, n_channels, *size)``, with one or two axes of size. ``D`` has shape
``(n_atoms, n_channels, *atom_size)``.
"""

from sparsecode.convolutional.coding import encode, reconstruct
lazy from sparsecode.convolutional.learning import ConvolutionalLearning

__all__ = ["ConvolutionalLearning", "encode", "reconstruct"]
