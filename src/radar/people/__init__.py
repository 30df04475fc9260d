"""People's labels: drawing them, giving them, and putting scores on their scale."""
