"""A chunk that has been read is freed at once, so memory does not grow with a file."""

import gc
import subprocess
import sys

import pytest
from support.event_files import D_DECAY, FORMATS, named, on_shell, read, write

from argand.collector import collector_paused
from argand.datasets.formats.table import Chunk


def live_chunks():
    return sum(type(x) is Chunk for x in gc.get_objects())


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("packed", [False, True])
def test_no_chunk_waits_for_the_garbage_collector(tmp_path, name, packed):
    vectors = on_shell(D_DECAY.masses)
    columns, final = named(vectors, "abc"), list("abc")
    if packed and not name.endswith("csv"):
        columns = {key: vectors[:, i].copy() for i, key in enumerate(final)}
    path = write(tmp_path / name, columns | {"x": vectors[:, 0, 1].copy()})
    with collector_paused():
        before = live_chunks()
        events = read(path, columns={"final": final}, cut="x > 0", weight="1 + x")
        assert 0 < len(events["weight"]) < len(vectors)
        assert live_chunks() == before


def test_a_command_collects_young_garbage_as_often_as_python_does():
    program = (
        "import gc; from argand.collector import collect_rarely; before = gc.get_threshold(); "
        "collect_rarely(); assert gc.get_threshold()[:2] == before[:2]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
