"""Formats that belong to no one simulator."""
