"""Snakemake rules that carry on from reidprep's."""

from pathlib import Path

RULES = Path(__file__).with_name("rules.smk")
