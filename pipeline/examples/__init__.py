"""Analysis files to start from. A line ``#include _name`` stands for a part that several share."""
