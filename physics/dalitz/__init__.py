"""A spin-0 parent that decays to three spin-0 daughters."""
