"""The fixtures that tests of several folders share."""

import os
import shutil
from functools import partial

import numpy as np
import portalocker
import pytest
from support import rough_toy
from support.commands import SERIAL, run
from support.dalitz_fits import FLAT
from support.make_stores import make
from support.paths import REFERENCE, ROOT
from support.results import stored_group
from threadpoolctl import threadpool_limits

from argand.cli import execute
from argand.execution.executor import Executor
from argand.reporting.page import write_page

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
def full(request):
    """Whether the suite runs at its full size."""
    return request.config.getoption("full")


@pytest.fixture(scope="session")
def client(full):
    """One local cluster for all tests. At the quick size it is None: tasks run in process."""
    if not full:
        yield None
        return
    with Executor(workers=2) as executor:
        yield executor._connect()


@pytest.fixture(scope="session")
def on_cluster(client):
    """The options that make a command use that cluster."""
    return SERIAL if client is None else ("--scheduler", client.scheduler.address)


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Gives a folder that `fill(folder)` has filled, once for all of pytest's processes.

    A test that changes anything in it must work on a copy.
    """
    top = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        top = top.parent

    def find(name, fill):
        folder, done = top / f"once-{name}", top / f"once-{name}.done"
        with portalocker.Lock(top / f"once-{name}.lock", timeout=1800):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                fill(folder)
                done.touch()
        return folder

    return find


@pytest.fixture(scope="session")
def made(once):
    """Gives the folder of a small finished analysis of one kind."""
    return lambda kind: once(kind, partial(make, kind))


def draw_only(monkeypatch, names):
    """Leave the other figures out of a report. Drawing takes most of the time of a small run."""

    def with_fewer_figures(folder, report, figures, *others):
        kept = {name: figures[name] for name in names}
        write_page(folder, report, kept, *others)

    monkeypatch.setattr("argand.reporting.results.write_page", with_fewer_figures)


@pytest.fixture
def no_figures(monkeypatch, full):
    """At the quick size, reports have no figures."""
    if not full:
        draw_only(monkeypatch, [])


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, and gives its exit code and all that it printed."""

    def run_and_capture(*arguments):
        capsys.readouterr()
        code = execute([str(word) for word in arguments])
        return code, "".join(capsys.readouterr())

    return run_and_capture


@pytest.fixture(scope="session")
def finished_toy(once, full):
    """A small binned analysis that has been through both stages on Dask, even at the quick size."""

    def fill(folder):
        shutil.copytree(REFERENCE / "small", folder)
        with pytest.MonkeyPatch.context() as patch:
            if not full:
                draw_only(patch, ["spin_density_t1"])
            code, text = run("run", folder / "analysis.toml", "--workers", 2 if full else 1)
        assert code == 0, text

    return once("toy", fill)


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


@pytest.fixture(scope="session")
def dalitz_points():
    return rough_toy.signal(np.random.default_rng(1), 2000, FLAT, {})


@pytest.fixture
def dalitz_toy(tmp_path, dalitz_points):
    """The config of the true model of 2000 events on a Dalitz plot."""
    return rough_toy.write_analysis(tmp_path, dalitz_points)
