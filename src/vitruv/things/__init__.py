"""People and objects as benchmarks give them. Each has one reader, and knows its units and what is plausible."""
