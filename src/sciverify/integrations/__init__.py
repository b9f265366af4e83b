"""Adapters for training and evaluation harnesses. None imports its harness unless it must."""
