"""Turned down: run any eraser, and then erase further than its own settings go.

The method is the maintainers' own. Its steps are in `turned_down_steps/`.
"""

import secrets
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field
from torch import nn

import erasebench
from erasebench_plugins.erasers.certified import Certified
from erasebench_plugins.erasers.turned_down_steps import wrapped
from erasebench_plugins.erasers.turned_down_steps.chain import Chain, run_step
from erasebench_plugins.erasers.turned_down_steps.narrowing import Narrowing, units_of_output
from erasebench_plugins.erasers.turned_down_steps.noise_mixer import NoiseMixer
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array, Count, Seed, Share


def _leaves_space(eraser: "TurnedDown") -> bool:
    """Return whether the settings give the output other axes than the wrapped eraser's."""
    return eraser.width is not None or eraser.codes is not None


class TurnedDown(erasebench.Eraser):
    """Runs another eraser, and then narrows its output, adds keyed noise, or rounds it to codes.

    The steps run in that order. They trade more of the rest for less leakage than the other
    eraser's own settings reach. With noise alone, the output stays in that eraser's space.

    Args:
        eraser: the eraser to run first, such as "transport:strength=1". It may be no oracle.
        noise: the share of the output's variance that is noise. Equal rows get equal noise.
        width: keep at most so many leading principal directions.
        codes: replace each row with one of at most so many vectors, as `certified` does.
    """

    name = "turned-down"
    method_family = "turned down"
    citation = (
        "{The erasebench maintainers} 2027. The eraser turned-down. "
        "erasebench, docs/turned-down.md."
    )
    wraps_eraser = True
    concept_kinds: ClassVar[Any] = wrapped.AsWrapped(("categorical", "continuous", "vector"))
    needs_task: ClassVar[Any] = wrapped.AsWrapped(False)
    spares_task: ClassVar[Any] = wrapped.AsWrapped(False)
    stores_rows: ClassVar[Any] = wrapped.AsWrapped(False)
    keeps_axes: ClassVar[Any] = wrapped.AsWrapped(False, unless=_leaves_space)
    check_parameters: ClassVar = {"noise": 0.3}
    search_space: ClassVar = {"noise": (0.0, 0.99)}
    tradeoff = "noise"

    def __init__(
        self,
        eraser: str | erasebench.Eraser = "leace",
        noise: Share = 0.0,
        width: Count | None = None,
        codes: Annotated[int, Field(ge=1, le=4096)] | None = None,
        random_state: Seed = None,
    ):
        self.eraser = eraser
        self.noise = noise
        self.width = width
        self.codes = codes
        self.random_state = random_state

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Fit the wrapped eraser, and then each further step on the output of the last."""
        may_even = wrapped.may_even_columns(self)
        eraser = wrapped.unfitted_copy(self.eraser, self.random_state, may_even=may_even)
        if eraser.needs_concept:
            raise erasebench.InputError(
                f"{self.name} cannot wrap {eraser.name}, which needs each row's concept when it "
                "erases. Choose an eraser that is no oracle."
            )
        self.eraser_, Z = wrapped.fit_wrapped(eraser, X, y, concept, self.random_state)

        units = units_of_output(X, Z, concept) if may_even and _leaves_space(self) else None
        self.narrowing_ = None
        if self.width is not None or units is not None:
            self.narrowing_ = Narrowing(Z, units, self.width)
            Z = run_step(self.narrowing_, Z)

        self.mixer_ = NoiseMixer(X, Z, self.noise, self._salt()) if self.noise else None

        self.coder_ = None
        if self.codes is not None:
            if self.mixer_ is not None:
                Z = run_step(self.mixer_, X, Z)
            self.coder_ = Certified(codes=self.codes, random_state=self.random_state)
            self.coder_.evens_scales = False  # The columns are in one unit by now.
            self.coder_.fit(Z, concept=concept)
        return self

    def transform(self, X: Array) -> Array:
        """Run the wrapped eraser, and then each further step."""
        Z = wrapped.erase(self.eraser_, X)
        if self.narrowing_ is not None:
            Z = run_step(self.narrowing_, Z)
        if self.mixer_ is not None:
            Z = run_step(self.mixer_, X, Z)
        if self.coder_ is not None:
            Z = wrapped.erase(self.coder_, Z)
        return Z

    def to_torch(self) -> nn.Module:
        """Return all steps as one module, if the wrapped eraser has a module."""
        chain = Chain(
            self.eraser_.to_torch(),
            self.narrowing_,
            self.mixer_,
            None if self.coder_ is None else self.coder_.to_torch(),
        )
        return training.frozen_copy(nn.Sequential(chain))

    def caveats(self) -> list[str]:
        """Return the wrapped eraser's caveats, and say what the noise does not protect against."""
        sentences = list(self.eraser_.caveats())
        if self.mixer_ is None:
            return sentences
        return sentences + self.mixer_.noise.caveats()

    def expected_seconds(self, rows: int, width: int) -> float:
        """Add the further steps' estimates to the wrapped eraser's own."""
        seconds = wrapped.as_eraser(self.eraser).expected_seconds(rows, width) + 1e-7 * rows * width
        if self.codes is not None:
            coder = Certified(codes=self.codes)
            seconds += coder.expected_seconds(rows, min(width, self.width or width))
        return seconds

    def _salt(self) -> str:
        """Return the seed and the settings, as the text that goes into the noise's key."""
        seed = secrets.randbits(128) if self.random_state is None else int(self.random_state)
        parameters = wrapped.plain_parameters(self.eraser_)
        parameters.pop("device", None)
        return f"{seed} {self.eraser_.name} {parameters} {self.noise} {self.width} {self.codes}"
