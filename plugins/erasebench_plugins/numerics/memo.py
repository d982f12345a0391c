"""Remember the last few results of a slow fit, since a search repeats it on the same rows."""

import copy
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

import joblib
import torch

Result = TypeVar("Result")


class Memo(Generic[Result]):
    """The latest results of one function, within this process. Callers get copies of them."""

    def __init__(self, size: int = 4):
        self._size = size
        self._results: OrderedDict[Hashable, Result] = OrderedDict()

    def recall(
        self, fit: Callable[[], Result], inputs: object, owner: type | None = None
    ) -> Result:
        """Return what `fit` gave for these inputs before, or else call it.

        Args:
            inputs: arrays and plain values that decide the result. They must include a seed.
            owner: a class whose code decides the result too. It counts by its identity, so a plugin
                that was edited and loaded again is another.
        """
        # The number of threads decides the order of sums, and so the rounding.
        key = (owner, joblib.hash(inputs), torch.get_num_threads())
        if key in self._results:
            self._results.move_to_end(key)
            return copy.deepcopy(self._results[key])
        result = fit()
        with suppress(TypeError, RuntimeError, copy.Error):  # Not every plugin can be copied.
            self._results[key] = copy.deepcopy(result)
        if len(self._results) > self._size:
            self._results.popitem(last=False)
        return result
