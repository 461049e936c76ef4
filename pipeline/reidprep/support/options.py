"""What the two command lines share."""

import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, override

import click

from reidprep.support.console import printable, speaking_only_to_stderr
from reidprep.support.errors import UserError
from reidprep.support.files import check_replaceable

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)

set_option = click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
device_option = click.option("--device", help="cpu, cuda, cuda:1 or mps.  [default: a GPU that works, or else cpu]")


class Command(click.Command):
    """A command that refuses an option given twice, where click would drop the first without a word."""

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                raise click.UsageError(f"{option.opts[0]} is given {times} times, and takes one value.", ctx)
        return super().parse_args(ctx, args)


class Commands(click.Group):
    """A group whose commands end with a short message, not a traceback, on bad input or a failing disk."""

    command_class = Command

    @override
    def invoke(self, ctx: click.Context) -> Any:
        ask_for_huge_pages()
        try:
            with speaking_only_to_stderr():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (UserError, OSError) as error:
            raise click.ClickException(printable(str(error))) from error


def ask_for_huge_pages() -> None:
    """Call this before torch loads. Each large tensor is fresh memory, and Linux is slow to map it 4 KB at a time."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def ending_in(*suffixes: str, kind: str = "", mark: bytes = b"") -> Callable[..., Path | None]:
    """Check an output before any work is done: its suffix, and that a file already there has the `mark` of its kind."""

    def check(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        if path is None:
            return None
        if path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"{path} must end in {suffixes[0]}")
        check_replaceable(path, kind, mark)
        return path

    return check


a_page = ending_in(".html", ".htm", kind="a page that reidtrain wrote", mark=b"default-src 'none'; img-src data:")
