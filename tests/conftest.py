import shutil

import numpy as np
import pytest
from support import rough_toy
from support.dalitz_fits import FLAT
from support.paths import REFERENCE, ROOT
from support.results import stored_group
from threadpoolctl import threadpool_limits

from argand.cli import execute
from argand.execution.executor import Executor

OUTSIDE = ROOT.parent / "shared" / "outside"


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
    return REFERENCE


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


@pytest.fixture
def fresh(toy):
    """The toy's config with no store yet, and the stage 1 of an undisturbed run."""
    undisturbed = stored_group(toy)
    shutil.rmtree(toy.parent / "results.zarr")
    return toy, undisturbed


@pytest.fixture
def dalitz_toy(tmp_path):
    """The config of the true model of 2000 events on a Dalitz plot."""
    points = rough_toy.signal(np.random.default_rng(1), 2000, FLAT, {})
    return rough_toy.write_analysis(tmp_path, points)
