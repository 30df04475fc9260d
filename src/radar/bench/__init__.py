"""The bench: which models are really better, and which judges cannot be trusted."""
