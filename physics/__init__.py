"""Formulas: kinematics, spin, barriers, line shapes and reactions. No files, no fits."""
