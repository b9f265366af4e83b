"""What every other package shares: runs, fields, findings, errors and limits."""
