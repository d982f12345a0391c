"""An example of a dataset, which needs no download."""

from typing import ClassVar

import numpy as np
from sklearn.datasets import load_digits

import erasebench


class DigitsParity(erasebench.Dataset):
    """8 × 8 images of digits. The concept is odd or even, and the task is whether it is above 4."""

    name = "digits-parity"
    modality = "images"
    concepts: ClassVar = {"parity": "categorical"}
    source = "Optical Recognition of Handwritten Digits (UCI), as scikit-learn ships it"
    licence = "CC BY 4.0"
    citation = "Alpaydin and Kaynak 1998."

    def load(self) -> erasebench.Data:
        """Return the pixels, scaled to lie between 0 and 1, with the concept and the task."""
        pixels, digits = load_digits(return_X_y=True)
        parity = np.where(digits % 2 == 1, "odd", "even")
        return erasebench.Data(pixels / 16, {"parity": parity}, task=digits > 4)
