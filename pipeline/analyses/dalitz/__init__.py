"""The steps of a Dalitz analysis."""
