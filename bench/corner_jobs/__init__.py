"""The public functions that no other benchmark times, each beside its peer or plain NumPy."""

from . import coding, few_labels, files, images, plots, tables
from .shared import FOLDER, JOBS

__all__ = ["FOLDER", "JOBS", "coding", "few_labels", "files", "images", "plots", "tables"]
