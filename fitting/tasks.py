"""What a computation needs of the place where its tasks run."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Tasks(Protocol):
    """Something that runs independent tasks, in this process or on a cluster."""

    def map(
        self,
        label: str,
        task: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
    ) -> list[Result]:
        """`task(shared, item)` for each item, in their order. `label` names the progress bar."""
