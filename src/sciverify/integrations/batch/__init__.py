"""Grading many episodes, on the local cores or on a cluster."""

from sciverify.integrations.batch.driver import grade_batch
from sciverify.integrations.batch.summary import Summary

__all__ = ["Summary", "grade_batch"]
