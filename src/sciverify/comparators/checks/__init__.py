"""The checks that a rule can name, for output that cannot match cell by cell. Each loads on first use."""
