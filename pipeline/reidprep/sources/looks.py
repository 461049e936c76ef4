"""What a set of folder names looks like, so that cameras, videos, dates and splits are not taken for people."""

import re
from collections.abc import Collection
from typing import Literal

from reidprep.sources.records import split_named

type Look = Literal["splits", "cameras", "recordings", "dates", "people", "tracks"]

_PLACES = (
    "hall|hallway|door|entrance|entry|exit|lobby|gate|corridor|stairs|lift|elevator|aisle|till|checkout|parking|"
    "garage|yard|office|room|floor|street|front|back|rear|left|right|north|south|east|west|indoor|outdoor"
)
_RECORDINGS = (
    "video|vid|clip|movie|seq|sequence|mot|scene|recording|session|batch|part|chunk|shard|day|run|take|site|"
    "location|store|shop|folder|images|imgs|crops|frames|photos|data|dataset|morning|afternoon|evening|night|"
    "monday|tuesday|wednesday|thursday|friday|saturday|sunday"
)


def _word(words: str) -> re.Pattern[str]:
    """One of `words`, with no letter on either side of it."""
    return re.compile(rf"(?<![^\W\d_])(?:{words})(?![^\W\d_])", re.IGNORECASE)


SIGNS: dict[Look, re.Pattern[str]] = {
    "tracks": _word("track|tracklet|trk"),
    "people": _word(r"person|people|pid|id|identity|subject|ped|pedestrian|p(?=[-_]?\d)"),
    "cameras": _word(rf"(?:ip|web)?cam(?:era)?[a-h]?|cctv|channel|ch(?=\d)|view|^c(?=\d{{1,3}}$)|{_PLACES}"),
    "recordings": _word(_RECORDINGS),
    "dates": re.compile(
        r"(?<!\d)(?:(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d|\d\d[-_.]\d\d[-_.]20\d\d|1\d{9})"
    ),
}


def look_of(names: Collection[str]) -> Look | None:
    """What more than half of these different names look like, if anything."""
    if 2 * sum(split_named(name) is not None for name in names) > len(names):
        return "splits"
    for look, sign in SIGNS.items():
        if 2 * sum(bool(sign.search(name)) for name in names) > len(names):
            return look
    return None
