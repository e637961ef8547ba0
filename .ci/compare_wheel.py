"""Fail unless a wheel holds exactly the source files that git tracks."""

import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

folders = tomllib.loads(Path("pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
tracked = {
    package.replace(".", "/") + name.removeprefix(folder)
    for package, folder in folders.items()
    for name in subprocess.check_output(["git", "ls-files", folder], text=True).split()
}
packed = {name for name in zipfile.ZipFile(sys.argv[1]).namelist() if name.startswith("argand/")}
if tracked != packed:
    sys.exit(f"Not in the wheel: {tracked - packed or '-'}. Not in git: {packed - tracked or '-'}.")
print(f"The wheel holds all {len(packed)} source files.")
