"""Give columns of text their types back, for formats that have types."""

from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from erasebench.formats.batch import Batch
from erasebench.formats.numbers import texts

# Only what a number gives back: no leading zeros, and no more digits than it holds.
_FORMS = {
    pa.int64(): r"^(0|-?[1-9]\d{0,17}|[1-8]\d{18})$",
    pa.float64(): r"^(-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?)?$",
}


def number_types(batches: Iterable[Batch], left_out: Collection[str]) -> dict[str, pa.DataType]:
    """Of the columns that hold plain numbers from the first row to the last."""
    possible: dict[str, list[pa.DataType]] = {}
    for batch in batches:
        for name in set(batch.names) - set(left_out):
            kinds = possible.get(name, [*_FORMS] if "." in batch.origin.decimals else [pa.int64()])
            cells = texts(batch, name)
            possible[name] = [
                kind
                for kind in kinds
                if pc.all(pc.match_substring_regex(cells, _FORMS[kind])).as_py()
            ]
    return {name: kinds[0] for name, kinds in possible.items() if kinds}


def typed(batch: Batch, name: str, kind: pa.DataType) -> pa.Array:
    cells = texts(batch, name)
    return pc.if_else(pc.equal(cells, ""), None, cells).cast(kind)
