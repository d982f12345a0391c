"""The user's own data, once it has been read."""

from dataclasses import dataclass

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.contracts.dataset import Data
from erasebench.contracts.model_file import Recipe
from erasebench.formats.batch import Batch
from erasebench.planning.data_source import Columns, FileFormat


@dataclass(frozen=True)
class UserData:
    """The user's vectors and labels, with what is known of the file that they came from."""

    #: The rows that have a label in some column of the concept. If a finder is to estimate the
    #: concept, the unlabelled rows are here too.
    data: Data
    #: The file's name, or "data" for an object that was given from Python.
    name: str
    #: How the file's rows became the vectors. A saved eraser keeps this, to read other files.
    recipe: Recipe
    #: What the user said each column is for: the concept, the task, the groups and so on.
    columns: Columns
    #: What the user said of the file's layout, such as its separator.
    file_format: FileFormat
    #: All columns but the features, for every row of the file. None for vectors from Python.
    other_columns: Batch | None = None
    #: For each row of `data`, its index among the rows of the file. None for vectors from Python.
    rows: Array | None = None

    @property
    def concept_name(self) -> str:
        """The name of the concept, such as "sex", or "sex & race" for several columns."""
        return next(iter(self.data.concepts))

    @property
    def concept(self) -> Concept:
        """The concept's label for each row of `data`."""
        return self.data.concepts[self.concept_name]
