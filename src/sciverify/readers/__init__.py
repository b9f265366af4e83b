"""Turning files and arrays into runs."""
