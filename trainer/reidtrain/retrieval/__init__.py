"""Ranking a gallery, and what a ranking is worth. Only whitening needs torch."""

FALSE_MATCH_RATE = 0.05  # of verdicts, by default. It is here so that `--help` can show it without loading scipy
