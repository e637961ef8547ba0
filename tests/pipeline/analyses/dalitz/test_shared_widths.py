"""Isobars that share a mass and a width, but not their daughters."""

import argand
from argand.analyses.dalitz.build import make_model
from argand.analyses.dalitz.shared_widths import shared_width_warnings

CONFIG = """
[reaction]
type = "dalitz"
parent = "D+"
final_state = ["K-", "K+", "pi+"]
[components.first]
pair = [1, 3]
spin = 2
mass = 1.3
width = 0.2
[components.second]
pair = [1, 2]
spin = 2
share = {mass = "first", width = "first"}
"""


def test_only_other_daughters_give_a_warning(tmp_path):
    (tmp_path / "analysis.toml").write_text(CONFIG)
    for pair, count in (([1, 2], 1), ([2, 3], 0)):
        model, _ = make_model(
            argand.load(tmp_path / "analysis.toml", {"components.second.pair": pair})
        )
        warnings = shared_width_warnings(model.terms, {"first.mass": 1.3, "first.width": 0.2})
        assert len(warnings) == count
