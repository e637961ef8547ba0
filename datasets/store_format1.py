"""What a whole group of format 1 holds. It has no list of its files, so this is that list.

Format 1 is no longer written, so nothing here changes when a variable is added to the store.
"""

from collections.abc import Collection, Mapping
from typing import Any

_FIT = "value error free covariance parameter parameter_b start_flags start_value starts_at_best"
_PER_CELL = """rho intensity_error phase_error amplitude covariance integral accepted_integral
    normalisation generated_weight nll edm smallest_eigenvalue yield_ratio intensity_floor start_nll
    starts_at_best minimum_nll minimum_starts minimum_amplitude solutions message status"""
_MOMENTS = """moment_value moment_error free_moment free_moment_information solution_amplitude
    solution_covariance"""
PER_CELL = frozenset(f"{_PER_CELL} {_MOMENTS} histogram luminosity monte_carlo_scale".split())

# Each text names arrays that come together: where one of them is, all must be.
_CELLS = (
    f"{_MOMENTS} moment_matrix moment moment_b solution",
    "histogram sum bin variable",
    "luminosity monte_carlo_scale sample",
    "accepted_events generated_events",
)
_PLOT = ("coherence coherence_error quantity",)
_STAGE2 = (
    "fitted model_rho component_intensity tprime mass wave_b",
    "component_amplitude s",
    "branching_fraction branching_fraction_error mode",
    """term ratio term_yield term_yield_error coupling_phase coupling_phase_error slope slope_error
    branching_ratio branching_ratio_error""",
    "model_moment moment",
)
# The arrays that each kind of group has in any case.
_ALWAYS = {
    "cells": f"""{_PER_CELL} active data_events tprime mass wave wave_b rank parameter parameter_b
        start minimum""",
    "plot": f"""{_FIT} amplitude knot chi2 ndf nll edm start_nll data_events outside_events
        component component_b fit_fraction fit_fraction_error fit_fraction_per_combination
        fit_fraction_per_combination_error interference_fraction interference_fraction_error
        dalitz_data dalitz_model dalitz_pull m12_sq m13_sq square_data m_prime theta_prime pair
        projection_background projection_component projection_data projection_edges
        projection_error projection_model minimum_fit_fraction minimum_nll minimum_starts
        minimum_value detector_value detector_error detector_parameter""",
    "stage2": f"{_FIT} chi2 ndf points start_chi2",
    "bootstrap": "value error bias fit_error replica_value parameter",
    "systematics": """value error shift envelope_low envelope_high mean rms quadrature parameter
        variant""",
    "moments": """moment_value moment_error moment_covariance corrected_yield corrected_yield_error
        mass moment sample""",
    "model_building": "kept step gain value nll interference component parameter",
    "spin_scan": "nll delta flags hypothesis",
}
_TOGETHER = {
    "cells": _CELLS,
    "plot": _PLOT,
    "stage2": _STAGE2,
    "moments": ("model_moment",),
    "bootstrap": ("replica_amplitude intensity_error tprime mass wave",),
}
# The codecs that follow the first, which turns values into bytes.
_CODECS = [{"name": "zstd", "configuration": {"level": 1, "checksum": False}}, {"name": "crc32c"}]
_COMPLEX = "rho amplitude integral accepted_integral minimum_amplitude solution_amplitude"
# The type of each per-cell array that holds no real numbers, and what an unwritten cell reads as.
_TYPES: dict[str, tuple[str, Any]] = {
    **dict.fromkeys(_COMPLEX.split(), ("complex128", ["NaN", "NaN"])),
    **dict.fromkeys(("starts_at_best", "minimum_starts", "solutions"), ("int64", 0)),
    "message": ("string", ""),
    "status": ("string", "pending"),
}


def has_cells(group: str, attributes: Mapping[str, Any]) -> bool:
    """Whether a group with these attributes was fitted cell by cell."""
    config = attributes["config"]
    is_dalitz = config.get("reaction", {}).get("type") == "dalitz"
    return group.startswith("stage1") and (not is_dalitz or "bins" in config.get("stage1", {}))


def expected_arrays(group: str, attributes: Mapping[str, Any], found: Collection[str]) -> set[str]:
    """The arrays that a group must have, given those that are `found` in it."""
    if group.startswith("stage1"):
        kind = "cells" if has_cells(group, attributes) else "plot"
    else:
        kind = next(name for name in _ALWAYS if group.startswith(name))
    expected = {"status", "message", *_ALWAYS[kind].split()}
    expected.update(str(attributes["coordinates"]).split())
    for names in _TOGETHER.get(kind, ()):
        if any(name in found for name in names.split()):
            expected.update(names.split())
    if kind == "stage2" and expected & {"fitted", "component_amplitude"}:
        expected |= {"model_amplitude", "component"}
    if kind == "stage2" and "fitted" in expected:
        expected.add("wave")
    if kind == "plot" and attributes["config"].get("samples"):
        expected.add("sample")
    return expected


def is_foreign(metadata: Mapping[str, Any]) -> bool:
    """Whether the metadata of a member of a group are whole, and such as another program writes."""
    if metadata.get("node_type") == "group":
        return True
    codecs = metadata.get("codecs")
    return isinstance(codecs, list) and codecs[1:] != _CODECS


def is_as_written(name: str, metadata: Mapping[str, Any], *, per_cell: bool) -> bool:
    """Whether the metadata of an array are such as argand gave it."""
    try:
        shape = metadata["shape"]
        codecs = metadata["codecs"]
        chunk = [max(size, 1) for size in shape]
        if per_cell:
            chunk[:2] = 1, 1
            written = metadata["data_type"], metadata["fill_value"]
            if written != _TYPES.get(name, ("float64", "NaN")):
                return False
        return (
            metadata["chunk_grid"]["configuration"]["chunk_shape"] == chunk
            and metadata["chunk_key_encoding"]["configuration"]["separator"] == "."
            and len(metadata.get("dimension_names") or []) == len(shape)
            and codecs[0].get("configuration", {}).get("endian", "little") == "little"
            and codecs[1:] == _CODECS
        )
    except (LookupError, TypeError, AttributeError):
        return False


def expected_chunks(status: str, arrays: Collection[str]) -> set[str]:
    """The arrays in which a cell of this status must have a chunk.

    No chunk was written that equals its array's fill value: an empty message, or a
    `starts_at_best` of 0.
    """
    if status == "pending":
        return set()
    expected = set() if status == "ok" else {"message"}
    if status in ("ok", "flagged", "flat_direction"):
        expected |= set(arrays) - {"message", "starts_at_best"}
    if status == "not_converged":
        expected |= {"amplitude", "rho", "integral", "accepted_integral", "normalisation"}
    return expected
