"""Pure functions from `Evidence` to frames and decisions: no file, store or network."""
