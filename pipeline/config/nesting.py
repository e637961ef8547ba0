"""Whether one model is a special case of another, as far as their settings show."""

from collections.abc import Mapping
from typing import Any

# Keys that say how a minimum is searched for, or where the input lies, and not what the model is.
_NOT_OF_THE_MODEL = {
    "events",
    "input",
    "resamples",
    "seed",
    "start",
    "start_from",
    "starts",
    "integration_order",
    "monte_carlo_errors",
}
# Tables whose own keys are the user's names, which mean nothing.
_BY_NAME = {
    "backgrounds",
    "channels",
    "components",
    "modes",
    "resonances",
    "samples",
    "waves",
    "widths",
}
_COUPLING_KEYS = {"magnitude", "phase", "re", "im"}  # they float unless they are given
_ANY_VALUE = {"start": 0.0}
_ZERO = {"start": 0.0, "fixed": True}


def _is_parameter(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("start"), int | float)


def _is_narrower_parameter(simple: Mapping[str, Any], larger: Mapping[str, Any]) -> bool:
    """Whether a parameter can take no value in the simple model that it cannot in the larger."""
    if larger.get("fixed"):
        return bool(simple.get("fixed")) and simple["start"] == larger["start"]
    if simple.get("constraint") != larger.get("constraint"):
        return False
    low, high = larger.get("limits") or (None, None)
    if not simple.get("fixed"):
        return simple.get("limits") == larger.get("limits")
    # JSON has no infinity, so an open end is None. A value on a limit is no inner point.
    return (low is None or low < simple["start"]) and (high is None or simple["start"] < high)


def _has_fewer_waves(simple: list[Any], larger: list[Any]) -> bool:
    """Whether a resonance is in fewer waves, or in fewer channels. Its first sets its width."""

    def in_any_channel(wave: Any) -> Any:
        return wave.rpartition("/")[2] if isinstance(wave, str) else wave

    has_same_first = in_any_channel(simple[0]) == in_any_channel(larger[0])
    return has_same_first and all(x in larger or in_any_channel(x) in larger for x in simple)


def _is_removable(value: Any) -> bool:
    """Whether this is a term, or a parameter that floats. One that is left out has a default."""
    return isinstance(value, Mapping) and not (_is_parameter(value) and value.get("fixed"))


def _are_special_cases(simple: Mapping[str, Any], larger: Mapping[str, Any]) -> bool:
    """`is_special_case` for two tables by name, of which the simple one may lack entries."""
    for name, own in simple.items():
        only_gives_a_place = own == {} and name not in larger  # as a wave's table may
        if not (only_gives_a_place or is_special_case(own, larger.get(name))):
            return False
    return all(_is_removable(larger[name]) for name in larger.keys() - simple.keys())


def _has_fewer_differences(simple: Mapping[str, Any], larger: Mapping[str, Any]) -> bool:
    """`is_special_case` for two tables ``[cp]``, of which either may be empty."""

    def by_component(table: Mapping[str, Any]) -> dict[str, Any]:
        given = table.get("differences", {})
        return dict.fromkeys(table.get("components", []), {}) | given

    if simple and larger and simple["charge"] != larger["charge"]:
        return False
    if simple.get("production_asymmetry") != larger.get("production_asymmetry"):
        return False
    own, other = by_component(simple), by_component(larger)
    shared = {"re": _ZERO, "im": _ZERO}
    return all(
        is_special_case(own.get(name, shared), other.get(name, shared))
        for name in own.keys() | other.keys()
    )


def is_special_case(simple: Any, larger: Any) -> bool:
    """Whether removing terms and fixing numbers makes the `simple` settings of the `larger`."""
    if _is_parameter(simple) and _is_parameter(larger):
        return _is_narrower_parameter(simple, larger)
    if not (isinstance(simple, Mapping) and isinstance(larger, Mapping)):
        return bool(simple == larger)
    for key in (simple.keys() | larger.keys()) - _NOT_OF_THE_MODEL:
        own, other = simple.get(key), larger.get(key)
        if own == other:
            continue
        if key in _COUPLING_KEYS:
            holds = is_special_case(own or _ANY_VALUE, other or _ANY_VALUE)
        elif key == "waves" and isinstance(own, list) and isinstance(other, list):
            holds = _has_fewer_waves(own, other)
        elif key in _BY_NAME and all(isinstance(x or {}, Mapping) for x in (own, other)):
            holds = _are_special_cases(own or {}, other or {})
        elif key == "cp":
            holds = _has_fewer_differences(own or {}, other or {})
        elif key == "resolution" and "components" in simple:  # it goes with its component
            kept = {name: x for name, x in (other or {}).items() if name in simple["components"]}
            holds = is_special_case(own or {}, kept)
        elif key == "branching":  # tied couplings are a special case of free ones
            holds = own is None or other is False
        elif own is None:
            holds = _is_removable(other)
        else:
            holds = is_special_case(own, {} if other is None else other)
        if not holds:
            return False
    return True
