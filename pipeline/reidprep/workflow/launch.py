"""Running the rules from anywhere, without a Snakefile of the user's own."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib import cpu_count

from reidprep.files import write_json
from reidprep.settings import DataSet
from reidprep.workflow import RULES


def run_workflow(dataset: DataSet, out: Path, cores: int | None, device: str | None, replace: bool) -> int:
    """Snakemake's exit status. Its own files go to a scratch folder; only the cache and its shards stay."""
    values = dataset.model_dump(mode="json", exclude_defaults=True) | {"source": str(dataset.source.absolute())}
    if dataset.fcn_weights:
        values["fcn_weights"] = str(dataset.fcn_weights.absolute())
    with TemporaryDirectory(prefix="reidprep-") as scratch:
        write_json(
            Path(scratch, "config.json"),
            {"datasets": {"source": values}, "out": str(out.absolute()), "device": device, "replace": replace},
        )
        options = [
            "--snakefile",
            str(RULES),
            "--configfile",
            "config.json",
            "--cores",
            str(cores or cpu_count()),
        ]
        command = [sys.executable, "-m", "snakemake", "prepare_source", *options, "--quiet", "all"]
        return subprocess.run(command, cwd=scratch, check=False).returncode
