"""Event files as physicists bring them. `read.read_arrays` gives each the native layout."""
