"""Deciding whether a new prompt is better, and a loop that deploys only on a real win."""
