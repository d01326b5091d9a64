"""The files of results that `physics`, `preference` and `table` read."""
