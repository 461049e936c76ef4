"""Each step beside its peer or baseline, on the same data in the same run: `python -m benchmarks --help`."""
