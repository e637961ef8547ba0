"""What is run on top of a finished fit."""
