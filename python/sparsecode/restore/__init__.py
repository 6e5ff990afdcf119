"""Denoising, deblurring and inpainting."""

from sparsecode.restore.deblurring import deblur
from sparsecode.restore.denoising import denoise, estimate_noise
from sparsecode.restore.inpainting import inpaint
from sparsecode.restore.noise_model import NoiseModel

__all__ = ["NoiseModel", "deblur", "denoise", "estimate_noise", "inpaint"]
