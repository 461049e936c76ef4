"""The Snakemake rules, and the Python behind them."""

from pathlib import Path

RULES = Path(__file__).with_name("rules.smk")
