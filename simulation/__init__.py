"""Toy events: a truth, a toy detector and generators. Nothing here knows a config or a file."""
