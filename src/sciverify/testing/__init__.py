"""Tools for testing comparators and readers."""
