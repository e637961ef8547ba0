"""The fit of a cell that has freed waves: sparse sums, its starts, and its zero modes."""
