"""Helpers for your own analysis of a result's frames."""

from radar.analysis import disagreement as disagreement
