"""Ranking a gallery, and what a ranking is worth. Plain numpy, a block of queries at a time."""
