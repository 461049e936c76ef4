"""Fitting a model to new cameras without labels: each epoch trains on the groups that the model itself finds."""
