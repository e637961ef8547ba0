"""Listing the examples, and writing one out."""

import os
import re
from pathlib import Path

from argand.errors import ArgandError, suggest

FOLDER = Path(__file__).parent
_INCLUDE = re.compile(r"^#include (?P<name>\S+)\n", flags=re.MULTILINE)


def example_text(name: str) -> str:
    """The TOML text of an example, with each ``#include`` line replaced by the file it names."""
    text = (FOLDER / f"{name}.toml").read_text(encoding="utf-8")
    return _INCLUDE.sub(lambda match: example_text(match["name"]), text)


def _description(name: str) -> str:
    """The comment in the first line of an example."""
    first_line, _, _ = example_text(name).partition("\n")
    return first_line.removeprefix("# ")


def list_examples() -> dict[str, str]:
    """The description of each example, by name. Files that begin with _ are only included."""
    names = sorted(path.stem for path in FOLDER.glob("[!_]*.toml"))
    return {name: _description(name) for name in names}


def write_example(name: str, folder: Path) -> Path:
    """Write ``folder/analysis.toml``, and return its path. One that differs is never replaced."""
    examples = list_examples()
    if name not in examples:
        raise ArgandError(f'There is no example "{name}". {suggest(name, examples)}')
    path = folder / "analysis.toml"
    content = example_text(name).encode()
    if os.path.lexists(path):
        if path.is_file() and path.read_bytes() == content:
            return path
        raise ArgandError(f"{path} is there already. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        path.write_bytes(content)
    except OSError:
        path.unlink(missing_ok=True)  # half a file would pass for one of the user's
        raise
    return path
