"""Patterns to offer when a source's layout is not plain."""

import re
import shlex

from reidprep.sources.looks import look_of
from reidprep.sources.patterns import Pattern
from reidprep.support.console import printable
from reidprep.support.errors import bullets

CAMERA_IN_NAME = re.compile(r"(?:^|[-_ ])c(?:am(?:era)?[-_ ]?)?(\d+)(?=s\d|[-_. ])", re.IGNORECASE)


def advice(paths: list[str]) -> str:
    """The end of a refusal: some patterns that fit every one of `paths`, each with how it reads the first."""
    lines = []
    for text in dict.fromkeys(_candidates(paths)):
        pattern = Pattern(text)
        if all(map(pattern.read, paths)) and (record := pattern.read(paths[0])):
            labels = [f"{name} {label}" for name, label in record._asdict().items() if label and name != "path"]
            labels += [] if record.person else ["no person: unlabelled"]
            lines.append(printable(f"--pattern {shlex.quote(text)}  ({', '.join(labels)})"))
    return (
        f"You can say where the labels are with --pattern, or with `pattern` in the config. For {printable(paths[0])}, "
        f"one of these may be right:{bullets(lines)}"
    )


def _candidates(paths: list[str]) -> list[str]:
    """The likeliest first."""
    split_paths = [path.split("/") for path in paths]
    if len(set(map(len, split_paths))) > 1:
        return ["**/{person}/*", "**/*"]
    *levels, names = map(set, zip(*split_paths, strict=True))
    looks = [look_of(level) for level in levels]
    folders = [{"splits": "{split}", "cameras": "{camera}"}.get(look or "", "*") for look in looks]
    file = "*" if "{camera}" in folders else _camera_in(min(names))

    def joined(changes: dict[int, str], name: str = file) -> str:
        return "/".join([*(changes.get(level, text) for level, text in enumerate(folders)), name])

    candidates = []
    possible = [level for level, look in enumerate(looks) if look in ("people", "tracks", None)]
    for level in sorted(possible, key=lambda level: (looks[level] is None, -len(levels[level]))):
        if looks[level] == "tracks":  # a tracker numbers its tracks afresh in each recording
            candidates.append(joined(dict.fromkeys(range(level + 1), "{person}")))
        others = [other for other, text in enumerate(folders) if text == "*" and other != level]
        if others and "{camera}" not in joined({}):
            candidates.append(joined({level: "{person}", others[0]: "{camera}"}))
        candidates.append(joined({level: "{person}"}))
    if not possible:
        candidates += [joined({}, name) for name in _person_in(names)]
    candidates.append(joined({}))
    first = int(looks[:1] == ["splits"])
    if not possible and len(levels) == first + 1:  # in case the looks deceive
        candidates.append(joined({first: "{person}"}, _camera_in(min(names))))
    return candidates


def _camera_in(name: str) -> str:
    """A pattern for file names like this one, with the camera if the name holds one."""
    match = CAMERA_IN_NAME.search(name)
    if match is None:
        return "*"
    before = name[match.start() : match.start(1)]
    return f"{'*' if match.start() else ''}{before}{{camera}}{name[match.end()]}*"


def _person_in(names: set[str]) -> list[str]:
    """Patterns for file names that may start with a person."""
    stem = min(names).rpartition(".")[0]
    if separator := re.search(r"(?<=.)[-_ ]", stem):
        starts = {name.partition(separator[0])[0] for name in names}
        return [] if look_of(starts) not in ("people", None) else [f"{{person}}{separator[0]}*"]
    return ["{person:4}{camera:4}"] if stem.isdecimal() and len(stem) == 8 else []
