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
    """False for a result that has the mark, and True for any other, or for none."""
    return result is None or bool(result.attrs.get("acceptance_corrected", True))


def inherit_acceptance(result: xr.Dataset, *sources: xr.Dataset | None) -> xr.Dataset:
    """`result`, with the mark and its warning if any of the results that it comes from has them."""
    if all(is_corrected(source) for source in sources):
        return result
    attributes = uncorrected_attributes()
    attributes["warnings"] += result.attrs.get("warnings", [])
    return result.assign_attrs(attributes)


def inherit_caveats(result: xr.Dataset, *sources: xr.Dataset | None) -> xr.Dataset:
    """`inherit_acceptance`, and the warnings about the events behind the sources as well."""
    lines = [line for x in sources if x is not None for line in x.attrs.get("event_warnings", [])]
    if lines:
        warnings = [*result.attrs.get("warnings", []), *lines]
        result = result.assign_attrs(
            event_warnings=list(dict.fromkeys(lines)), warnings=list(dict.fromkeys(warnings))
        )
    return inherit_acceptance(result, *sources)
