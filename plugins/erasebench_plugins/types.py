"""Type annotations that the built-in plugins share.

erasebench checks each argument of a plugin's constructor against its annotation. So a parameter
that is annotated as `Count` refuses 0, and the plugin needs no check of its own.
"""

from typing import Annotated, Any

from numpy.typing import NDArray
from pydantic import Field

#: A NumPy array of any dtype.
Array = NDArray[Any]

#: A whole number from 1 up.
Count = Annotated[int, Field(ge=1)]
#: A number of rows that must hold at least one pair.
BatchSize = Annotated[int, Field(ge=2)]
#: The number of parts into which a range is cut.
Bins = Annotated[int, Field(ge=2)]

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
#: A number from 0 up to 1, but not 1 itself.
Share = Annotated[float, Field(ge=0, lt=1)]
#: A number from 0 to 1, including both.
Fraction = Annotated[float, Field(ge=0, le=1)]

#: A random seed that NumPy and scikit-learn accept. None gives different draws on each fit.
Seed = Annotated[int, Field(ge=0, lt=2**32)] | None
