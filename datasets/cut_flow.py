"""The record of what happened to the rows of one event file."""

from dataclasses import dataclass, field


@dataclass
class CutFlow:
    """How many rows each step has left, and what was noticed. It is filled as the file is read.

    Attributes
    ----------
    rows : by the description of each step, in order, how many rows are left after it.
    weight : where the weights come from, in words.
    warnings : sentences about what the user may have overlooked. Each names the file.
    plot_cuts : the terms of the cut that remove rows by their place in a Dalitz plot alone.
    recoil : where the recoil's mass comes from, as `Recoil.source`, if the reaction has one.
    other_parent : why the candidates of a Dalitz plot seem not to be the parent's decays.
    is_other_decay : whether that names the decay which they are.
    """

    rows: dict[str, int] = field(default_factory=dict)
    weight: str = "none"
    warnings: list[str] = field(default_factory=list)
    plot_cuts: list[str] = field(default_factory=list)
    recoil: str | None = None
    other_parent: str = ""
    is_other_decay: bool = False

    def count(self, step: str, left: int) -> None:
        """Add the rows of one chunk that are left after `step`."""
        self.rows[step] = self.rows.get(step, 0) + int(left)
