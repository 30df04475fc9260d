"""Where and why judges disagree: the scan, and the explorer in JupyterLab."""
