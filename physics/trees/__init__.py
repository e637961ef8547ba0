"""Decay amplitudes of any isobar tree that ends in three to five pseudoscalar mesons."""
