"""The workflow's three steps (scan, process, assemble) and the shards that they keep for reuse."""
