"""The ways in which generated motions are stored."""
