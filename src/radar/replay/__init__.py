"""Shadow replay: rehearsing a new judge or rubric on past work, outside every published score."""
