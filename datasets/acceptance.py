"""How a result says that it rests on plain phase space, with no Monte Carlo of the detector."""

from typing import Any

import xarray as xr

NOT_CORRECTED = (
    "These results are not acceptance-corrected: the Monte Carlo is plain phase space, as if the "
    "detector saw every event."
)


def uncorrected_attributes() -> dict[str, Any]:
    """The attributes that mark such a result."""
    return {"acceptance_corrected": False, "warnings": [NOT_CORRECTED]}


def is_corrected(result: xr.Dataset | None) -> bool:
    """Whether a result lacks the mark of plain phase space. None counts as corrected."""
    return result is None or bool(result.attrs.get("acceptance_corrected", True))


def inherit_acceptance(result: xr.Dataset, *sources: xr.Dataset | None) -> xr.Dataset:
    """`result`, with the mark and its warning if any of the results that it comes from has them."""
    if all(is_corrected(source) for source in sources):
        return result
    attributes = uncorrected_attributes()
    attributes["warnings"] += result.attrs.get("warnings", [])
    return result.assign_attrs(attributes)


def inherit_caveats(result: xr.Dataset, *sources: xr.Dataset | None) -> xr.Dataset:
    """`result`, with the sources' warnings about their events, and with `inherit_acceptance`."""
    lines = []
    for source in sources:
        if source is not None:
            lines += source.attrs.get("event_warnings", [])
    if lines:
        warnings = [*result.attrs.get("warnings", []), *lines]
        result = result.assign_attrs(
            event_warnings=list(dict.fromkeys(lines)), warnings=list(dict.fromkeys(warnings))
        )
    return inherit_acceptance(result, *sources)
