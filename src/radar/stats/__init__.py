"""Estimators: pure functions from frames to results, with no files, store or network."""
