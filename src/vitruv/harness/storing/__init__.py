"""A finished run, and the folder that keeps it."""
