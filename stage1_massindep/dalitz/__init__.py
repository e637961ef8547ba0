"""The unbinned fit of a whole Dalitz plot: isobars, and binned waves with all knots at once."""
