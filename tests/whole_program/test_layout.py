"""The layout of the source and of the tests, and the packages that they import."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from support.paths import ROOT


def imported_packages(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project, folders = settings["project"], settings["tool"]["setuptools"]["package-dir"]
    requirements = project["dependencies"] + project["optional-dependencies"]["batch"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    imported = {name for folder in folders.values() for name in imported_packages(ROOT / folder)}
    homes = packages_distributions()
    needed = {
        homes[name][0].lower().replace("_", "-")
        for name in imported - sys.stdlib_module_names - {"argand"}
    }
    assert "numpy" in needed and needed - declared == set()


def test_the_pipeline_has_few_loose_modules():
    """Anything but the public face and the leaves belongs in a subpackage."""
    loose = [path.name for path in (ROOT / "pipeline").glob("*.py")]
    assert "api.py" in loose
    assert len(loose) <= 10, loose


def test_tests_and_benchmarks_share_nothing_but_the_support_package():
    benchmarks = {path.stem for path in (ROOT / "benchmarks").glob("*.py")}
    tests = {path.stem for path in (ROOT / "tests").rglob("test_*.py")}
    tests |= {path.stem for path in (ROOT / "tests").iterdir()} - {"support"}
    assert not set(imported_packages(ROOT / "tests")) & (tests | benchmarks | {"tests"})
    assert not set(imported_packages(ROOT / "benchmarks")) & (tests | {"tests"})
