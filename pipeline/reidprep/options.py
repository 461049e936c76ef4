"""What the two command lines share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from reidprep.console import speaking_only_to_stderr
from reidprep.errors import UserError

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)

set_option = click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
device_option = click.option("--device", help="cpu, cuda, cuda:1 or mps.  [default: a GPU that works, or else cpu]")


class Commands(click.Group):
    """A group whose commands end with a short message, not a traceback, on bad input or a failing disk."""

    def invoke(self, ctx: click.Context) -> Any:
        ask_for_huge_pages()
        try:
            with speaking_only_to_stderr():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (UserError, OSError) as error:
            raise click.ClickException(str(error)) from error


def ask_for_huge_pages() -> None:
    """Call this before torch loads. Each large tensor is fresh memory, and Linux is slow to map it 4 KB at a time."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def ending_in(*suffixes: str) -> Callable[[click.Context, click.Parameter, Path | None], Path | None]:
    """Check an output's suffix, so that a slip cannot write a page over a cache or a photograph."""

    def check(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"{path} must end in {suffixes[0]}")
        return path

    return check
