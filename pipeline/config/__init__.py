"""The analysis file: its tables, and how it is read."""
