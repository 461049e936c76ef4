"""The EFEM/IREM network, one concept a file."""
