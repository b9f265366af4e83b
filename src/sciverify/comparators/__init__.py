"""Pairing two runs, and comparing their fields."""
