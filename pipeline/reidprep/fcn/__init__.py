"""The person segmenter: its networks, its weights and how they are trained."""
