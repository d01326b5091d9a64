"""What a protocol is, and what it is given."""
