"""Running a protocol: schedule, read, score, reduce."""
