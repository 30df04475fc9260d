"""Is the candidate better than the incumbent? Evidence in; a decision and its frames out."""
