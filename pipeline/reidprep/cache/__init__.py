"""The HDF5 cache. This package alone knows the format: it writes, reads, checks and shows it."""
