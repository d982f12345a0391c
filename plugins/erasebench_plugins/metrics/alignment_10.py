"""A_10: how many of a row's ten nearest neighbours are still that near after erasure."""

from erasebench_plugins.metrics.alignment import Alignment


class Alignment10(Alignment):
    """A_10: the share of each test row's 10 Euclidean neighbours that erasure keeps."""

    name = "alignment-10"
    heading = "A_10"

    def __init__(self) -> None:
        super().__init__(k=10)
