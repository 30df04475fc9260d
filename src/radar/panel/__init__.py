"""The panel of judges: grading, the bench, the watch and replay."""
