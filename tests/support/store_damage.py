"""Damaging one file of a store, and checking what the commands then do."""

import shutil
from pathlib import Path

import xarray as xr

import argand
from argand.datasets.store_records import FORMAT_VERSION
from support.commands import SERIAL, run
from support.results import stored_group


def delete(path):
    path.unlink()


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def store_files(config):
    """The names of all files in the store of an analysis."""
    store = config.with_name("results.zarr")
    return sorted(x.relative_to(store).as_posix() for x in store.rglob("*") if x.is_file())


class Trials:
    """Damages a finished analysis again and again, and puts its store back each time."""

    def __init__(self, config: Path):
        self.config, self.store = config, config.with_name("results.zarr")
        self.backup = Path(shutil.copytree(self.store, config.with_name("backup")))
        self.commands = ["status"], ["stage2", *SERIAL], ["export"]
        run("export", config)
        self.right = [run(verb, config, *more) for verb, *more in self.commands]
        assert [code for code, _ in self.right] == [0, 0, 0], self.right
        self.spoiled, self.is_repaired = "", False
        self.tables = self._tables()
        self.groups = {x.name: stored_group(config, x.name) for x in self.store.glob("*/")}

    def _tables(self):
        return {x.name: x.read_text() for x in self.config.parent.glob("results-export/csv/*")}

    def damage(self, name, spoil):
        """Spoil a file of the whole store. Assert right numbers, or a refusal that names the file.

        Returns the refusals.
        """
        if self.is_repaired:
            shutil.rmtree(self.store)
            shutil.copytree(self.backup, self.store)
        elif self.spoiled:
            shutil.copy(self.backup / self.spoiled, self.store / self.spoiled)
        self.spoiled, self.is_repaired = name, False
        spoil(self.store / name)
        refusals = []
        for (verb, *more), right in zip(self.commands, self.right, strict=True):
            code, text = run(verb, self.config, *more)
            if code == 2:
                assert f"{name} is" in text and "--overwrite" in text, (verb, text)
                refusals.append(text)
            else:
                assert (code, text) == right, (verb, text)
        assert self._tables() == self.tables
        assert refusals, "the damage was not noticed"
        return refusals

    def repair(self, refusal):
        """Follow the advice of a refusal, and assert that it restores the result."""
        self.is_repaired = True
        advised = refusal.partition('run "argand ')[2].partition(" ")[0]
        code, text = run(advised, self.config, "--overwrite", *SERIAL)
        assert code == 0, text
        if "stage2" not in argand.open(self.store):  # a new stage 1 has set it aside
            assert run("stage2", self.config, *SERIAL)[0] == 0
        for group in {self.spoiled.partition("/")[0], "stage2"} & self.groups.keys():
            found, expected = stored_group(self.config, group), self.groups[group]
            if expected.attrs["argand_format"] == FORMAT_VERSION:
                xr.testing.assert_equal(found, expected)
            else:  # another release has other variables, and may end a little elsewhere
                for name in {"value", "rho", "nll", "moment_value"} & set(expected):
                    scale = float(abs(expected[name]).max())
                    xr.testing.assert_allclose(found[name], expected[name], atol=0.01 * scale)
