"""A plugin's parameters are checked against the annotations of its constructor."""

from typing import TYPE_CHECKING, Annotated

import pytest
from pydantic import Field

from erasebench import InputError
from erasebench.contracts import parameters

if TYPE_CHECKING:
    from decimal import Decimal


class Plugin:
    """A plugin whose annotation of `price` names a type that is not imported at run time."""

    name = "plugin"

    def __init__(
        self,
        count: "int | None" = None,
        pair: tuple[int, int] = (1, 2),
        word: Annotated[str, Field(min_length=2)] = "ab",
        price: "Decimal | None" = None,
    ):
        pass


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"count": True}, "count=True is not valid; it should be a valid integer."),
        ({"pair": [1]}, "pair=[1] is not valid; an item is missing."),
        ({"word": "a"}, "word='a' is not valid; string should have at least 2 characters."),
    ],
)
def test_an_invalid_value_is_refused_in_a_whole_sentence(given, message):
    with pytest.raises(InputError) as raised:
        parameters.resolve(Plugin, given)
    assert str(raised.value) == f"plugin: {message}"


def test_only_the_parameter_whose_annotation_cannot_be_resolved_goes_unchecked():
    values = parameters.resolve(Plugin, {"price": "anything", "pair": [3, 4]})
    assert values == {"count": None, "pair": (3, 4), "word": "ab", "price": "anything"}
