"""From a TOML file or a dict, and overrides, to a checked `Analysis`."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from argand.config.binned import BinnedConfig
from argand.config.common import Common
from argand.config.dalitz import DalitzConfig
from argand.config.fat import FatConfig
from argand.config.keys import SAMPLE_KEYS, dotted, names_events, split_key
from argand.config.python_values import plain_value
from argand.config.reactions import REACTIONS
from argand.datasets.text_files import open_text, plain_signs
from argand.errors import ConfigError, suggest

Config = TypeVar("Config", bound=Common, covariant=True)
T = TypeVar("T")
Schema = TypeVar("Schema", bound=BaseModel)

_LARGEST_FILE = 2_000_000  # bytes; a larger file is hardly a config
_DICT_NAME = "(dict)"  # stands for the name of the file, if the config is a dict
_MOST_FAULTS = 8  # that one message lists
_SCHEMA_OF_TYPE: dict[str, type[Common]] = {
    **dict.fromkeys(REACTIONS, BinnedConfig),
    "dalitz": DalitzConfig,
    "fat": FatConfig,
}
# The keys whose values are names of files.
_PATH_KEYS = SAMPLE_KEYS | {
    "cache",
    "covariance",
    "file",
    "friend",
    "input",
    "output",
    "path",
    "plugins",
    "sample",
    "start_from",
    "truth",
    "weight_file",
}
_STRING_OR_COMMENT = re.compile(
    "("
    r'"""(?:\\.|.)*?"""+'  # a string of several lines
    r"|'{3}.*?'{3,}"  # the same, with no escapes
    r'|"(?:\\.|[^"\\\n])*"'  # a string of one line
    r"|'[^'\n]*'"  # the same, with no escapes
    r"|#[^\n]*"  # a comment
    ")",
    re.DOTALL,
)
# The key ends at the first equals sign that is not in quotes.
_KEY_AND_VALUE = re.compile(r"""((?:"[^"]*"|'[^']*'|[^="'])+)=(.*)""", re.DOTALL)


@dataclass(frozen=True)
class Analysis(Generic[Config]):
    """A config, read and checked. Pass it to argand's functions.

    `path` is the file and `output` its store. The other members are internal. The `path` of a dict
    is the name "(dict)" in its folder, where there is no such file.
    """

    path: Path
    config: Config
    content: Mapping[str, Any] = field(default_factory=dict)  # the TOML, with any overrides
    nominal: "Analysis | None" = None  # the analysis of which this is a variant

    def __repr__(self) -> str:
        return f"Analysis({str(self.path)!r})"

    @property
    def output(self) -> Path:
        """The path of the store."""
        return self.resolve(self.config.output)

    @property
    def cache(self) -> Path:
        """The folder for what can be made again, and for the store's locks. Variants share it."""
        output = (self.nominal or self).output
        return output.with_name(f"{output.name.removesuffix('.zarr')}.cache")

    def beside(self, suffix: str) -> Path:
        """A folder of this store's own: for "export", `results-export` beside `results.zarr`."""
        return self.output.with_name(f"{self.output.name.removesuffix('.zarr')}-{suffix}")

    @property
    def event_cache(self) -> Path:
        """The folder of sorted events and fingerprints, which configs with one `cache` share."""
        shared = getattr(self.config, "cache", None)
        return self.resolve(shared) if shared else self.cache

    @property
    def shares_cache(self) -> bool:
        """Whether other configs or variants may need what this one does not in `event_cache`."""
        return bool(self.nominal or self.config.variants or getattr(self.config, "cache", None))

    def resolve(self, path: str) -> Path:
        """Where a path from the config leads: it is relative to the config's own folder."""
        try:
            return self.path.parent / Path(path).expanduser()
        except RuntimeError:
            raise self.error("", f'"{path}" names the home of an unknown user.') from None

    def existing(self, path: str, key: str, remedy: str = "") -> Path:
        """The resolved path of the input file at `key`. If it is missing, that is an error."""
        resolved = self.resolve(path)
        if resolved.exists():
            return resolved
        if Path(path).exists():  # from the working directory
            origin = self.path.parent if self.path.name == _DICT_NAME else "this file"
            remedy = f'Paths are relative to {origin}: write "{Path(path).resolve()}".'
        raise self.error(key, f"{resolved} does not exist. {remedy or 'Mend the path.'}")

    def need(self, table: T | None, key: str) -> T:
        """The optional table or value at `key`. If the config lacks it, that is an error."""
        if table is None:
            raise self.error(key, "is missing, and this step needs it.")
        return table

    def error(self, key: str, message: str) -> ConfigError:
        """An error to raise, whose message names this file and the `key`, which may be empty."""
        return ConfigError(_located(self.path, key, message))

    @contextmanager
    def blame(self, key: str = "") -> Iterator[None]:
        """Put the file and the key before any ConfigError of the block."""
        try:
            yield
        except ConfigError as error:
            raise self.error(key, str(error)) from None


def _located(path: Path, key: str, message: str) -> str:
    """The text ``path: key: message``, without the parts that are empty."""
    return ": ".join(part for part in (str(path), key, message) if part)


def _is_tag(part: object) -> bool:
    """Whether a part of a fault's location is no key, but "=" and the class of a union's member."""
    return str(part).startswith("=")


def _tables_in(annotation: object) -> Iterator[type[BaseModel]]:
    """Every class of table that a type annotation mentions."""
    arguments = get_args(annotation)
    if not arguments and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in arguments:
        yield from _tables_in(argument)


def _table_of_further_keys(schema: type[BaseModel]) -> type[BaseModel]:
    """The class of the values of those keys that a table allows beside its own."""
    declarer = next(base for base in schema.__mro__ if "__pydantic_extra__" in base.__annotations__)
    return next(_tables_in(declarer.__annotations__["__pydantic_extra__"]), schema)


def _known_keys(schema: type[BaseModel], location: Sequence[object]) -> list[str]:
    """The keys that the table at `location` may have, in a file of this `schema`."""
    choices: list[type[BaseModel]] = []
    for part in location:
        if _is_tag(part):
            schema = next(table for table in choices if f"={table.__name__}" == part)
        elif part in schema.model_fields:
            choices = list(_tables_in(schema.model_fields[str(part)].annotation))
            if choices:
                schema = choices[0]
        elif schema.model_config.get("extra") == "allow" and part is location[-1]:
            schema = _table_of_further_keys(schema)
    return list(schema.model_fields)


def _explain(fault: Mapping[str, Any], schema: type[BaseModel]) -> str:
    """What pydantic found wrong with one key, in the words of a TOML file."""
    if fault["type"] == "extra_forbidden":
        *table, key = fault["loc"]
        return "unknown key. " + suggest(str(key), _known_keys(schema, table))
    if fault["type"] == "missing":
        return "is missing. Add it."
    text = re.sub(r"dictionary( or instance of \w+)?", "table", fault["msg"])
    text = text.removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(fault["input"], dict):
        return f"{text}."
    return f"{text} (found {fault['input']!r:.60})."


def validate(schema: type[Schema], content: Mapping[str, Any], path: Path) -> Schema:
    """The checked content of the TOML file at `path`. An error names the key of each fault."""
    try:
        return schema.model_validate(content, context={"folder": path.parent})
    except ValidationError as error:
        # Unknown keys come first, because a misspelt key is also the cause of a missing one.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        lines = []
        for fault in faults[:_MOST_FAULTS]:
            key = dotted(*(part for part in fault["loc"] if not _is_tag(part)))
            lines.append(_located(path, key, _explain(fault, schema)))
        raise ConfigError("\n".join(lines)) from None


def _plain_signs_in_syntax(text: str) -> str:
    """TOML text with plain minus signs for typographic ones, except in strings and comments."""
    pieces = _STRING_OR_COMMENT.split(text)  # every second piece is a string or a comment
    pieces[::2] = [plain_signs(piece) for piece in pieces[::2]]
    return "".join(pieces)


def _plain_signs_in_names(value: Any, key: str, folder: Path) -> Any:
    """The parsed value of `key`, with plain minus signs in its keys and strings.

    The name of a file stays as it is. Such names are relative to `folder`.
    """
    if isinstance(value, dict):
        return {
            plain_signs(name): _plain_signs_in_names(inner, split_key(name)[-1], folder)
            for name, inner in value.items()
        }
    if isinstance(value, list):
        return [_plain_signs_in_names(inner, key, folder) for inner in value]
    if not isinstance(value, str) or value == plain_signs(value):
        return value
    is_path = key in _PATH_KEYS or os.path.lexists(folder / value)
    return value if is_path else plain_signs(value)


def read_toml(path: Path) -> dict[str, Any]:
    """The content of a TOML file, which may have minus signs that were pasted from a paper."""
    if not path.is_file():
        raise ConfigError(
            f'{path}: there is no such file. "argand example" writes one to start from.'
        )
    if path.stat().st_size > _LARGEST_FILE:
        raise ConfigError(f"{path}: is larger than the limit of 2 MB. Is it the config?")
    with open_text(path) as file:
        text = _plain_signs_in_syntax(file.read())
    try:
        return dict(_plain_signs_in_names(tomllib.loads(text), "", path.parent))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(
            f'{path}: this is not valid TOML: {error}. Quote text, and keys like "a2(1320)".'
        ) from None


def parse_override(text: str) -> tuple[str, Any]:
    """The key and the value of ``key=value``. A value that is no TOML value is a string."""
    match = _KEY_AND_VALUE.fullmatch(text)
    if not match:
        raise ConfigError(f"--set {text}: write key=value, as in --set stage2.starts=100.")
    key, value = match.groups()
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def open_up(table: dict[str, Any], place: Sequence[str]) -> None:
    """Rewrite event files that are given as bare paths as a table, which can take more keys.

    `place` is the whole key, and its last part is in `table`.
    """
    key = place[-1]
    if names_events(place) and isinstance(table.get(key), str | list):
        table[key] = {"path": table[key]}


def apply_override(content: dict[str, Any], key: str, value: object) -> None:
    """Set a dotted key in `content`, and make any tables on the way that are missing."""
    *outer, last = split_key(key)
    table = content
    for depth, part in enumerate(outer, start=1):
        place = outer[:depth]
        open_up(table, place)
        table = table.setdefault(part, {})
        if not isinstance(table, dict):
            raise ConfigError(f"cannot set {key}: {dotted(*place)} is no table. Set it whole.")
    # This is a copy: a later key may go into it, and must not change the caller's.
    table[last] = plain_value(value, (*outer, last))


def _choose_schema(content: Mapping[str, Any], path: Path) -> type[Common]:
    """The class of config that ``reaction.type`` asks for. A plugin's reaction is binned."""
    reaction = content.get("reaction")
    stage2 = content.get("stage2")
    if isinstance(stage2, dict) and stage2.get("channels"):
        return BinnedConfig
    name = str(reaction.get("type", "")) if isinstance(reaction, dict) else ""
    if name in _SCHEMA_OF_TYPE:
        return _SCHEMA_OF_TYPE[name]
    if name and content.get("plugins"):
        return BinnedConfig
    fault = f'"{name}" is unknown' if name else "is missing"
    raise ConfigError(f"{path}: reaction.type: {fault}. {suggest(name, _SCHEMA_OF_TYPE)}")


def load(
    path: str | Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    folder: str | Path | None = None,
) -> Analysis:
    """Read and check an analysis file, or a dict with the same keys.

    In a dict and in `overrides`, arrays may stand in place of an event file. They are copied, so
    load again after you change them.

    Parameters
    ----------
    path : the TOML file, or the dict. Paths inside a file are relative to it.
    overrides : values that replace the config's, by dotted key, as in ``{"stage2.starts": 100}``.
    folder : what the paths of a dict, and so its store, are relative to. By default that is the
        working directory at this call.
    """
    if isinstance(path, Mapping):
        folder = Path(folder or "").expanduser().absolute()
        content = _plain_signs_in_names(plain_value(path), "", folder)
        return from_content(content, folder / _DICT_NAME, overrides)
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"load takes the path of a TOML file or a dict, and no {type(path)}.")
    if folder is not None:
        raise ConfigError(f"{path}: folder is for a dict. A file's paths are relative to the file.")
    path = Path(path).absolute()
    return from_content(read_toml(path), path, overrides)


def from_content(
    content: dict[str, Any], path: Path, overrides: Mapping[str, Any] | None = None
) -> Analysis:
    """The analysis of a file that is parsed already. The `overrides` are written into `content`."""
    for key, value in (overrides or {}).items():
        apply_override(content, key, value)
    config = validate(_choose_schema(content, path), content, path)
    analysis = Analysis(path, config, content)
    if "\0" in config.output or analysis.output.name in ("", ".."):
        message = f'{config.output!r} is no name for a store. Write "results.zarr".'
        raise analysis.error("output", message)
    return analysis
