"""Results as text and as HTML."""

import re

from support.results import stored_group

import argand


def test_results_read_well_in_a_terminal_and_in_jupyter(toy):
    waves, fit = stored_group(toy), stored_group(toy, "stage2")
    assert "10 ok" in str(argand.describe(waves))
    assert re.search(r"<td>a2\(1320\).mass</td><td>1.31", argand.describe(fit)._repr_html_())
    assert argand.plot.local_minima(waves, "flat")._repr_png_().startswith(b"\x89PNG")
