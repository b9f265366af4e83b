"""From findings to case scores and rewards."""
