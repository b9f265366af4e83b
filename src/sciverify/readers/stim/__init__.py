"""Stim's shots, detector error models and circuits, and sinter's statistics."""
