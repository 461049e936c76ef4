"""Self-contained pages: the report on a model, and search results."""
