"""Stage 2: fits of resonances to the results of stage 1."""
