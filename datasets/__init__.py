"""What is on disk: events, tables and the zarr store."""
