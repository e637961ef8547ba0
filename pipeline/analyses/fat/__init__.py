"""The steps of a prediction in the topological-amplitude approach."""
