"""From a TOML file and overrides to a checked `Analysis`."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from argand.config.binned import REACTIONS, BinnedConfig
from argand.config.common import Common
from argand.config.dalitz import DalitzConfig
from argand.config.fat import FatConfig
from argand.datasets.text_files import open_text, plain_signs
from argand.errors import ConfigError, suggest

Config = TypeVar("Config", bound=Common, covariant=True)
T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_KINDS: dict[str, type[Common]] = {
    **dict.fromkeys(REACTIONS, BinnedConfig),
    "dalitz": DalitzConfig,
    "fat": FatConfig,
}
_SAMPLE_KEYS = {"data", "accepted", "generated", "background"}
_PATH_KEYS = _SAMPLE_KEYS | {
    "cache",
    "covariance",
    "file",
    "friend",
    "input",
    "output",
    "path",
    "plugins",
    "sample",
    "truth",
    "weight_file",
}
_TOML_TEXT = re.compile(
    r'''("""(?:\\.|.)*?"""+|'{3}.*?'{3,}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*)''', re.DOTALL
)


@dataclass(frozen=True)
class Analysis(Generic[Config]):
    """An analysis file, read and checked. Pass it to argand's functions.

    `path` is the file and `output` its store. The other members are internal.
    """

    path: Path
    config: Config
    content: Mapping[str, Any] = field(default_factory=dict)
    nominal: "Analysis | None" = None  # of which this is a variant

    def __repr__(self) -> str:
        return f"Analysis({str(self.path)!r})"

    @property
    def output(self) -> Path:
        return self.resolve(self.config.output)

    @property
    def cache(self) -> Path:
        """What can be made again, and the locks of the store."""
        output = (self.nominal or self).output
        return output.with_name(f"{output.name.removesuffix('.zarr')}.cache")

    def beside(self, suffix: str) -> Path:
        """A folder of this store's own: for "export", `results-export` beside `results.zarr`."""
        return self.output.with_name(f"{self.output.name.removesuffix('.zarr')}-{suffix}")

    @property
    def event_cache(self) -> Path:
        """Sorted events and fingerprints, which analyses with one ``cache`` share."""
        shared = getattr(self.config, "cache", None)
        return self.resolve(shared) if shared else self.cache

    def resolve(self, path: str) -> Path:
        try:
            return self.path.parent / Path(path).expanduser()
        except RuntimeError:
            raise self.error("", f'"{path}" names the home of an unknown user.') from None

    def existing(self, path: str, key: str, remedy: str = "") -> Path:
        """An input file, which must be there."""
        if not self.resolve(path).exists():
            if Path(path).exists():
                remedy = f'Paths are relative to this file: write "{Path(path).resolve()}".'
            raise self.error(
                key, f"{self.resolve(path)} does not exist. {remedy or 'Mend the path.'}"
            )
        return self.resolve(path)

    def need(self, table: T | None, key: str) -> T:
        if table is None:
            raise self.error(key, "is missing, and this step needs it.")
        return table

    def error(self, key: str, message: str) -> ConfigError:
        return ConfigError(": ".join(filter(None, [str(self.path), key, message])))

    @contextmanager
    def blame(self, key: str = "") -> Iterator[None]:
        """Put the file and the key before any ConfigError of the block."""
        try:
            yield
        except ConfigError as error:
            raise self.error(key, str(error)) from None


def dotted(*parts: object) -> str:
    """A key as TOML writes it."""
    words = [
        f"[{part}]" if isinstance(part, int)
        else f".{part}" if re.fullmatch(r"[\w-]+", str(part))
        else f'."{part}"'
        for part in parts
    ]  # fmt: skip
    return "".join(words).removeprefix(".")


def _tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if (
        isinstance(annotation, type)
        and not get_args(annotation)
        and issubclass(annotation, BaseModel)
    ):
        yield annotation
    for inner in get_args(annotation):
        yield from _tables_in(inner)


def _known_keys(schema: type[BaseModel], location: Sequence[object]) -> list[str]:
    choices: list[type[BaseModel]] = []
    for part in location:
        if str(part).startswith("="):  # the tag of a union's member
            schema = next(table for table in choices if f"={table.__name__}" == part)
        elif part in schema.model_fields:
            choices = list(_tables_in(schema.model_fields[str(part)].annotation))
            schema = choices[0] if choices else schema
        elif schema.model_config.get("extra") == "allow" and part is location[-1]:
            holder = next(c for c in schema.__mro__ if "__pydantic_extra__" in c.__annotations__)
            schema = next(_tables_in(holder.__annotations__["__pydantic_extra__"]), schema)
    return list(schema.model_fields)


def validate(schema: type[M], content: Mapping[str, Any], path: Path) -> M:
    """Check the content of a TOML file, and name the key of each fault."""
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        lines = []
        for fault in sorted(error.errors(), key=lambda f: f["type"] != "extra_forbidden")[:8]:
            location = fault["loc"]
            if fault["type"] == "extra_forbidden":
                text = "unknown key. " + suggest(
                    str(location[-1]), _known_keys(schema, location[:-1])
                )
            elif fault["type"] == "missing":
                text = "is missing. Add it."
            else:
                text = re.sub(r"dictionary( or instance of \w+)?", "table", fault["msg"])
                text = text.removeprefix("Value error, ").removeprefix("Input ")
                text += (
                    "." if isinstance(fault["input"], dict) else f" (found {fault['input']!r:.60})."
                )
            key = dotted(*(part for part in location if not str(part).startswith("=")))
            lines.append(": ".join(filter(None, [str(path), key, text])))
        raise ConfigError("\n".join(lines)) from None


def _with_plain_signs(value: Any, key: str, folder: Path) -> Any:
    """The value with plain minus signs in its names. Those in a file's name stay as they are."""
    if isinstance(value, dict):
        return {
            plain_signs(name): _with_plain_signs(inner, split_key(name)[-1], folder)
            for name, inner in value.items()
        }
    if isinstance(value, list):
        return [_with_plain_signs(inner, key, folder) for inner in value]
    if not isinstance(value, str) or value == plain_signs(value):
        return value
    is_path = key in _PATH_KEYS or os.path.lexists(folder / value)
    return value if is_path else plain_signs(value)


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ConfigError(
            f'{path}: there is no such file. "argand example" writes one to start from.'
        )
    if path.stat().st_size > 2_000_000:
        raise ConfigError(f"{path}: is larger than the limit of 2 MB. Is it the config?")
    with open_text(path) as file:
        parts = _TOML_TEXT.split(file.read())
    parts[::2] = map(plain_signs, parts[::2])  # all but strings and comments
    try:
        return dict(_with_plain_signs(tomllib.loads("".join(parts)), "", path.parent))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(
            f'{path}: this is not valid TOML: {error}. Quote text, and keys like "a2(1320)".'
        ) from None


def parse_override(text: str) -> tuple[str, Any]:
    """Split ``key=value``. A value that is no TOML value is a string."""
    match = re.fullmatch(r"""((?:"[^"]*"|'[^']*'|[^="'])+)=(.*)""", text, re.DOTALL)
    if not match:
        raise ConfigError(f"--set {text}: write key=value, as in --set stage2.starts=100.")
    try:
        return match[1], tomllib.loads(f"value = {match[2]}")["value"]
    except tomllib.TOMLDecodeError:
        return match[1], match[2]


def split_key(key: str) -> list[str]:
    """The parts of a dotted key. A part needs quotes only if it holds a dot."""
    parts = re.findall(r"""\s*"[^"]*"|\s*'[^']*'|[^.]+""", key)
    return [part.strip().strip("\"'") for part in parts] or [key]


def open_up(table: dict[str, Any], place: Sequence[str]) -> None:
    """Write a sample that is a bare path as a table, so that it can take more keys.

    `place` is the whole key, and its last part is in `table`.
    """
    key = place[-1]
    is_sample = key in _SAMPLE_KEYS and place[0] in ("events", "samples") and len(place) > 1
    if (is_sample or key in ("sample", "friend")) and isinstance(table.get(key), str | list):
        table[key] = {"path": table[key]}


def apply_override(content: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key."""
    parts = split_key(key)
    for i, part in enumerate(parts[:-1]):
        open_up(content, parts[: i + 1])
        content = content.setdefault(part, {})
        if not isinstance(content, dict):
            raise ConfigError(
                f"cannot set {key}: {dotted(*parts[: i + 1])} is no table. Set it whole."
            )
    content[parts[-1]] = value


def load(path: str | Path, overrides: Mapping[str, Any] | None = None) -> Analysis:
    """Read an analysis file.

    Parameters
    ----------
    path : the TOML file. Paths inside it are relative to it.
    overrides : values that replace the file's, by dotted key, as in ``{"stage2.starts": 100}``.
    """
    path = Path(path).absolute()
    return from_content(read_toml(path), path, overrides)


def from_content(
    content: dict[str, Any], path: Path, overrides: Mapping[str, Any] | None = None
) -> Analysis:
    """`load`, for a file that is parsed already."""
    for key, value in (overrides or {}).items():
        apply_override(content, key, str(value) if isinstance(value, Path) else value)
    reaction = content.get("reaction")
    kind = str(reaction.get("type", "")) if isinstance(reaction, dict) else ""
    if kind not in _KINDS and not (kind and content.get("plugins")):
        fault = f'"{kind}" is unknown' if kind else "is missing"
        raise ConfigError(f"{path}: reaction.type: {fault}. {suggest(kind, _KINDS)}")
    analysis = Analysis(path, validate(_KINDS.get(kind, BinnedConfig), content, path), content)
    output = analysis.config.output
    if "\0" in output or analysis.output.name in ("", ".."):
        raise analysis.error("output", f'{output!r} is no name for a store. Write "results.zarr".')
    return analysis
