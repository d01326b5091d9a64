"""BEHAVE and InterCap: a reconstructed person with a rigid object."""
