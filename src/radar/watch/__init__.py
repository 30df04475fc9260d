"""The nightly watch on the judges."""
