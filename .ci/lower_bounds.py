"""Print argand's requirements, with those of the extra `batch`, each pinned to its lower bound."""

import re
import sys
import tomllib
from pathlib import Path

settings = Path(__file__).parents[1] / "pyproject.toml"
project = tomllib.loads(settings.read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["batch"]:
    if not re.search(r">=\s*\d", requirement):
        sys.exit(f"pyproject.toml: {requirement} has no lower bound.")
    print(requirement.replace(">=", "=="))
