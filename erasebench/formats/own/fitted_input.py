"""What a saved eraser fixes of the way in which new rows of a table become vectors."""

from dataclasses import dataclass

from erasebench.encoders.encoder import Encoder
from erasebench.formats.batch import ReadOptions


@dataclass(frozen=True)
class FittedInput:
    """The choices that a fit made, and that must not be made anew for other rows."""

    options: ReadOptions
    #: The table's columns of numbers in the order of the fit, or its one column of vectors.
    features: list[str]
    #: For each of the table's columns of categories, the values that the fit encoded.
    categories: dict[str, list[str]]
    #: The precision in which the eraser gets the features.
    dtype: str
    #: The model that turns texts into vectors, if the fit had one.
    encoder: Encoder | None
