"""Listing the examples, and writing one out."""

import os
import re
from pathlib import Path

from argand.errors import ArgandError, suggest

FOLDER = Path(__file__).parent


def example_text(name: str) -> str:
    text = (FOLDER / f"{name}.toml").read_text(encoding="utf-8")
    return re.sub(r"^#include (\S+)\n", lambda match: example_text(match[1]), text, flags=re.M)


def list_examples() -> dict[str, str]:
    """The first line of each example, by name."""
    names = sorted(path.stem for path in FOLDER.glob("[!_]*.toml"))
    return {name: example_text(name).split("\n")[0].removeprefix("# ") for name in names}


def write_example(name: str, folder: Path) -> Path:
    """Write ``folder/analysis.toml``. A file that differs is never replaced."""
    if name not in list_examples():
        raise ArgandError(f'There is no example "{name}". {suggest(name, list_examples())}')
    path, text = folder / "analysis.toml", example_text(name)
    if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == text.encode()):
        raise ArgandError(f"{path} is there already. Choose another folder.")
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        try:
            path.write_bytes(text.encode())
        except OSError:
            path.unlink(missing_ok=True)  # half a file would pass for one of the user's
            raise
    return path
