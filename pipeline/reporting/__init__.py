"""Stored results as tables: in the terminal, in the report and in the export."""
