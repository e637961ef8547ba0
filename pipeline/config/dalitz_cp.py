"""The tables of a Dalitz fit of both charges. Their docstrings are the text of docs/config.md."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from argand.config.common import Number, Table, Written, one_message

Asymmetry = Annotated[float, Field(gt=-1, lt=1), Written("number between −1 and 1")]
Blinded = Annotated[
    bool | list[str],
    one_message("give true, or a list of components"),
    Written("`true`, or list of names"),
]


class Differences(Table):
    """Δx and Δy of one isobar, whose coupling is (x ± Δx) + i(y ± Δy) for the charge ±.

    Give them to fix one, to set its start, or as the truth of a simulation.
    """

    re: Number | None = None
    """Δx. By default it floats from 0."""
    im: Number | None = None
    """Δy. By default it floats from 0."""


class Cp(Table):
    """Fits the decays of the parent and of its antiparticle together, with one normalisation.

    Every asymmetry is (N₋ − N₊)/(N₋ + N₊), by the sign of `charge`.
    """

    charge: Annotated[str, Field(min_length=1), Written("expression")]
    """The column whose sign tells the parent from its antiparticle."""
    components: list[str] = []
    """The components whose couplings may differ between the charges. In a binned wave each knot
    does. With modes, a name holds for all of them, and `MODE/COMPONENT` for one."""
    differences: dict[str, Differences] = {}
    """The differences of some of those components, by their names."""
    production_asymmetry: Asymmetry = 0.0
    """The asymmetry with which the parents are made. It is taken as exact."""
    blind: Blinded = False
    """The components whose asymmetry and differences get hidden offsets, as the overall asymmetry
    then does. `true` stands for all."""
    blinding_key: Annotated[str, Field(min_length=1)] | None = None
    """Any text, from which the hidden offsets follow. Keep it the same in fits that you compare."""

    @model_validator(mode="after")
    def _can_blind(self) -> Self:
        if self.blind and self.blinding_key is None:
            raise ValueError('blind needs a blinding_key, such as "any words of yours"')
        if self.blinding_key and "blind" not in self.model_fields_set:
            raise ValueError("a blinding_key hides nothing by itself. Set blind to true or false")
        return self
