"""Athena++ output."""
