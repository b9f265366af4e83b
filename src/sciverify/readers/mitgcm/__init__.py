"""MITgcm output."""
