import shutil
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from argand.cli import execute
from argand.execution.executor import Executor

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


@pytest.fixture(scope="session")
def client():
    """One local cluster for all tests."""
    with Executor(workers=2) as executor:
        yield executor._connect()


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, and gives its exit code and all that it printed."""

    def run(*arguments):
        capsys.readouterr()
        code = execute([str(word) for word in arguments])
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def finished_toy(tmp_path_factory, reference, client):
    """A small binned analysis that has been through both stages on Dask."""
    folder = tmp_path_factory.mktemp("toy")
    shutil.copytree(reference / "small", folder, dirs_exist_ok=True)
    address = client.scheduler.address
    assert execute(["run", str(folder / "analysis.toml"), "--scheduler", address]) == 0
    return folder


@pytest.fixture
def toy(finished_toy, tmp_path):
    """The config of a copy of that analysis, which a test may spoil."""
    return shutil.copytree(finished_toy, tmp_path / "toy") / "analysis.toml"
