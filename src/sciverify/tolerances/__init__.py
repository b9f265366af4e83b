"""Tolerances, and the rubrics that assign them to fields."""
