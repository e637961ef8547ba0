from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

OUTSIDE = Path(__file__).parents[2] / "shared" / "outside"


@pytest.fixture(scope="session")
def outside():
    """Finds a file of other people's data, which is not part of this repository."""

    def find(name):
        if not (OUTSIDE / name).exists():
            pytest.skip(f"needs ../shared/outside/{name}, which we may not distribute")
        return OUTSIDE / name

    return find


@pytest.fixture(scope="session")
def reference():
    return Path(__file__).parent / "reference"


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield
