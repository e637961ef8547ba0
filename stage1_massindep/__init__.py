"""Stage 1: fits to events, with no resonance assumed."""
