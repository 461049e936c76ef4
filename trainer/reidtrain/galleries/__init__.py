"""Galleries: storing embeddings, keeping them up to date, erasing from them, and searching them."""
