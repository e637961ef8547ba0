"""The option --full, and readable failures of the assertions in this package."""

import pytest

pytest.register_assert_rewrite("support.invariance", "support.results", "support.store_damage")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every case, at its full size")
