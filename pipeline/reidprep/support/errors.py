"""Mistakes that the user can put right."""

from collections.abc import Iterable


class UserError(ValueError):
    """Bad input. The message names the file, the cause and the way out."""


def bullets(items: Iterable[str], limit: int | None = 20) -> str:
    """An indented list to follow a message, cut short after `limit` items."""
    lines = list(items)
    if limit is not None and len(lines) > limit:
        lines = [*lines[:limit], f"... and {len(lines) - limit:,} more"]
    return "".join(f"\n  {line}" for line in lines)
