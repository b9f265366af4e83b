"""Gkeyll's `.gkyl` files."""
