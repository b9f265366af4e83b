"""Hypothesis strategies, laws and an exact oracle, for people who write or change comparators and readers.

The modules are `strategies`, `laws`, `oracle`, `storage`, `formats` and `writers`. All but `oracle` and
`writers` need the `testing` extra.
"""
