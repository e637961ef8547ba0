"""Users' own line shapes and reactions. What goes to a worker is a path, which it loads itself."""

import ast
import sys
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from inspect import Signature, signature
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from argand.arrays import Complexes, Floats, Value
from argand.config.load import Analysis
from argand.config.reactions import DecayTreeReaction
from argand.datasets.files import digest
from argand.decorators import MARK
from argand.errors import ConfigError, suggest
from argand.fitting.dual import Dual
from argand.physics.barrier import ONE_FERMI
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.registry import SHAPES, Shape, shape_keys
from argand.physics.reaction import FLAT, Extra, Reaction, Reduced, TwoBodyPhaseSpace
from argand.physics.recoil import on_shell


@contextmanager
def _plugin_errors(path: Path) -> Iterator[None]:
    """Turn an exception of the user's code into a message with its line."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"line {lines[-1]}: " if lines else ""
        raise ConfigError(
            f"{path}: {where}{type(error).__name__}: {error}. Mend the plugin."
        ) from None


@dataclass(frozen=True)
class Plugin:
    """A plugin's file, and the hash of its text as its `version`. An edit makes another plugin."""

    path: Path
    version: str

    def members(self, kind: str) -> dict[str, Any]:
        """By name, what the file has decorated as this `kind`: "lineshape" or "reaction"."""
        return {
            name: member
            for name, member in vars(_load(self)).items()
            if getattr(member, MARK, None) == kind and not name.startswith("_")
        }


@lru_cache(maxsize=32)
def _load(plugin: Plugin) -> ModuleType:
    """Run the plugin's file as a module, once in each process."""
    module = ModuleType(f"argand_plugin_{plugin.version}")
    module.__file__ = str(plugin.path)
    sys.modules[module.__name__] = module
    with _plugin_errors(plugin.path):
        source = plugin.path.read_bytes()
        if digest(source.hex()) != plugin.version:
            raise RuntimeError("it was edited while argand ran")
        # Importing would trust a cached compilation, which misses an edit within one second.
        exec(compile(source, plugin.path, "exec"), vars(module))
    return module


def _plugins(analysis: Analysis) -> list[Plugin]:
    paths = [analysis.existing(name, "plugins") for name in analysis.config.plugins]
    return [Plugin(path, digest(path.read_bytes().hex())) for path in paths]


def _defined_name(statement: ast.stmt) -> str:
    """The name of the function or class that a statement defines; empty for any other."""
    return getattr(statement, "name", "")


def _statements(plugin: Plugin, left_out: Collection[str]) -> list[str]:
    """The plugin's statements without comments, less the functions that are `left_out`.

    Such a function stays if the other code uses it, as a reaction may use a shape for an isobar.
    """
    body = ast.parse(plugin.path.read_bytes()).body
    kept = [statement for statement in body if _defined_name(statement) not in left_out]
    searched = 0
    while searched < len(kept):
        used = {node.id for node in ast.walk(kept[searched]) if isinstance(node, ast.Name)}
        for statement in body:
            if statement not in kept and _defined_name(statement) in used:
                kept.append(statement)
        searched += 1
    return [ast.unparse(statement) for statement in kept]


def plugin_settings(analysis: Analysis, *, shapes: bool) -> dict[str, Any]:
    """The hash of the plugins' code, without comments, as a setting of a stored result.

    Without `shapes` it covers the reaction and its isobars alone, so that a new shape of stage 2
    reruns no stage 1.
    """
    table = analysis.config.reaction
    isobars = table.isobars.values() if isinstance(table, DecayTreeReaction) else ()
    of_isobars = {isobar.shape for isobar in isobars}
    code: list[str] = []
    for plugin in _plugins(analysis):
        own_shapes = plugin.members("lineshape").keys()
        if shapes:
            code += _statements(plugin, left_out=[])
        elif table.type in plugin.members("reaction") or own_shapes & of_isobars:
            code += _statements(plugin, left_out=own_shapes - of_isobars)
    return {"plugins": digest(code)} if code else {}


@dataclass(frozen=True)
class PluginShape:
    """A plugin's line shape. It acts like the user's function, but can be sent to a worker."""

    plugin: Plugin
    name: str

    @property
    def _function(self) -> Shape:
        return getattr(_load(self.plugin), self.name)

    @property
    def __name__(self) -> str:
        return self.name

    @property
    def __signature__(self) -> Signature:
        return signature(self._function)

    def __call__(self, m: Floats, channel: Channel, **parameters: Value) -> Value:
        if any(isinstance(value, Dual) for value in parameters.values()):
            # The caller catches a failure here, and takes numerical derivatives instead.
            return self._function(m, channel, **parameters)
        with _plugin_errors(self.plugin.path):
            return self._function(m, channel, **parameters) * np.ones(np.shape(m))


def known_shapes(analysis: Analysis) -> dict[str, Shape]:
    """All line shapes by name: the built-in ones and those of the plugins."""
    shapes = dict(SHAPES)
    for plugin in _plugins(analysis):
        for name in plugin.members("lineshape"):
            if name in shapes:
                raise analysis.error("plugins", f'there are two shapes "{name}". Rename one.')
            shapes[name] = PluginShape(plugin, name)
            positional = len(signature(shapes[name]).parameters) - len(shape_keys(shapes[name]))
            if positional != 2:
                raise ConfigError(
                    f"{plugin.path}: write {name}(m, channel, *, key, …), with the star."
                )
    return shapes


@dataclass(frozen=True)
class _PhaseSpace:
    """The user's phase space of one wave, as a function of the mass in GeV."""

    reaction: "PluginReaction"
    wave: str

    def __call__(self, m: Value) -> Value:
        if isinstance(m, Dual):
            raise TypeError("the user's function takes plain numbers")
        return self.reaction.call("phase_space", m, self.wave) * np.ones(np.shape(m))


@dataclass(frozen=True)
class PluginReaction(Reaction):
    """The reaction that the user's class `name` describes, when it is made with `options`."""

    plugin: Plugin
    name: str
    options: Mapping[str, Any]
    names: tuple[str, ...] = ()
    masses: tuple[float, ...] = ()
    beam_mass: float | None = None

    def instance(self) -> Any:
        """The object of the user's class. It is made once, and kept in the plugin's module."""
        namespace = vars(_load(self.plugin))
        key = f"_instance_{digest([self.name, self.options])}"
        if key not in namespace:
            with _plugin_errors(self.plugin.path):
                namespace[key] = namespace[self.name](**self.options)
        return namespace[key]

    def call(self, method: str, *arguments: Any) -> Any:
        """The result of one of the user's methods. A missing or failing one is a `ConfigError`."""
        if not hasattr(self.instance(), method):
            raise ConfigError(f"{self.plugin.path}: {self.name} needs the method {method}. Add it.")
        with _plugin_errors(self.plugin.path):
            return getattr(self.instance(), method)(*arguments)

    def sector(self, wave: str) -> str:
        known = getattr(self.instance(), "waves", [wave])
        if wave != FLAT and wave not in known:
            raise ConfigError(f'{self.name} has no wave "{wave}". {suggest(wave, known)}')
        if wave != FLAT and hasattr(self.instance(), "sector"):
            return str(self.call("sector", wave))
        return super().sector(wave)

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        if beam.size:
            beam[:] = on_shell(beam, self.beam_mass or 0.0)
        if final.size:
            final[:] = on_shell(final, np.array(self.masses))
        vectors = {"beam": beam} if self.beam_mass is not None else {}
        found = self.call("reduce", {**vectors, "final": final, **extra})
        with _plugin_errors(self.plugin.path):
            mass, tprime, *decay = np.broadcast_arrays(*found)
            if mass.shape != (len(final),) or not decay:
                raise ValueError("reduce must return mass, t' and the decay's variables, each (n,)")
            return Reduced(
                mass.astype(float), tprime.astype(float), np.column_stack(decay).astype(float)
            )

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        found = [1.0 if wave == FLAT else self.call("amplitude", wave, *decay.T) for wave in waves]
        with _plugin_errors(self.plugin.path):
            # The user may give a number, one row (n,), or several incoherent rows (row, n).
            by_wave = [np.atleast_2d(amplitude) * np.ones(len(decay)) for amplitude in found]
            rows = max(len(values) for values in by_wave)
            psi = np.zeros((len(waves), rows, len(decay)), complex)
            for w, (wave, values) in enumerate(zip(waves, by_wave, strict=True)):
                psi[w, : len(values)] = values
                if not np.isfinite(values).all():
                    raise ValueError(f'the amplitude of "{wave}" is not finite')
        return psi

    def channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        channels = []
        for wave in waves:
            found = self.call("channel", wave)
            with _plugin_errors(self.plugin.path):
                a, b, L = found
                radius = getattr(self.instance(), "radius", ONE_FERMI)
                channel = TwoBodyPhaseSpace((float(a), float(b)), int(L), float(radius)).channel
            if hasattr(self.instance(), "phase_space"):
                channel = replace(channel, phase_space=_PhaseSpace(self, wave), running_width=False)
            channels.append(channel)
        return channels


def plugin_reaction(analysis: Analysis, built_in: Sequence[str]) -> tuple[Reaction, list[str]]:
    """The reaction that ``reaction.type`` names, and the columns that it reads."""
    table = analysis.config.reaction
    plugin_of = {
        name: plugin for plugin in _plugins(analysis) for name in plugin.members("reaction")
    }
    if table.type not in plugin_of:
        choices = suggest(table.type, [*plugin_of, *built_in])
        raise analysis.error(
            "reaction.type", f'"{table.type}" is unknown. {choices} A class needs @argand.reaction.'
        )
    reaction = PluginReaction(plugin_of[table.type], table.type, table.model_extra or {})
    instance = reaction.instance()
    with _plugin_errors(reaction.plugin.path):
        particles = list(getattr(instance, "final_state", []))
        beam_mass = getattr(instance, "beam_mass", None)
        names = tuple(str(name) for name, _ in particles)
        masses = tuple(float(mass) for _, mass in particles)
        columns = [str(column) for column in getattr(instance, "columns", [])]
        if not (particles or columns):
            raise ValueError(f"{table.type} needs a final_state or columns")
    return replace(reaction, names=names, masses=masses, beam_mass=beam_mass), columns
