"""The steps of an analysis in (t′, mass) cells."""
