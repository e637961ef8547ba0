"""The kinds of analysis. Each turns a config into the objects of a fit, and stores its result."""
