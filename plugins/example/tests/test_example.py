import pytest
from erasebench_example import DigitsParity, EditSize, Residual

import erasebench


@pytest.mark.parametrize("cls", [Residual, DigitsParity, EditSize])
def test_it_keeps_the_contract(cls):
    erasebench.check(cls)
