"""What every stored format has in common: a version, and the promise that later releases open it."""

from dataclasses import dataclass
from pathlib import Path

from reidprep.support.errors import UserError


@dataclass(frozen=True)
class Format:
    """A kind of file, with the `version` that this release writes. It reads that and every earlier one."""

    description: str
    version: int

    def readable_version(self, path: Path, stated: object) -> int:
        """The version that the file at `path` states, if this release can read it."""
        if not str(stated).isdecimal():
            raise UserError(f"{path} is not {self.description}.")
        found = int(str(stated))
        if found > self.version:
            raise UserError(
                f"{path} has format version {found}; this release reads up to {self.version}. Upgrade reidtrain."
            )
        return found
