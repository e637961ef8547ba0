"""Where tasks run, and what need not run again."""
