"""Runs of one signature, tested against each other."""
