"""Settings that are checked as they are read, from files and from `--set KEY=VALUE`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from reidprep.support.errors import UserError, bullets


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys, and suggest the one that was meant."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Any, origin: str) -> Self:
        """The settings in `values`, or a `UserError` that starts with `origin` and lists every mistake."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".replace("Value error, ", "")
                for problem in error.errors()
            )
            raise UserError(f"{origin}:{bullets(line.lstrip(': ') for line in problems)}") from None

    @classmethod
    def dotted_keys(cls) -> Iterator[str]:
        """Every setting's name, such as `model.size`."""
        for name, field in cls.model_fields.items():
            yield name
            if isinstance(field.default, Settings):
                yield from (f"{name}.{key}" for key in field.default.dotted_keys())

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                known = {dotted.rpartition(".")[2]: dotted for dotted in cls.dotted_keys()}
                close = get_close_matches(str(key), known, n=1)
                advice = (
                    f"Did you mean '{known[close[0]]}'?" if close else f"Choose from {', '.join(cls.model_fields)}."
                )
                raise ValueError(f"there is no setting '{key}'. {advice}")
        return values


class _Loader(yaml.SafeLoader):
    """Refuses a key given twice, of which PyYAML would keep only the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if repeated := [key for key, times in keys.items() if times > 1]:
            raise yaml.YAMLError(f"'{repeated[0]}' is given twice")
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """The plain values in `text`. `origin` names it in an error."""
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError, RecursionError) as error:
        raise UserError(f"{origin} is not valid YAML: {error}") from None


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, nested mappings being merged and not replaced."""
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def assign(values: Mapping[str, Any], assignments: Iterable[str]) -> dict[str, Any]:
    """`values` with each `a.b=VALUE` applied. A value is read as YAML, but a pattern needs no quotes."""
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, not '{assignment}'.")
        change: Any = text if key == "pattern" and not text.startswith('"') else parse_yaml(text, f"--set {assignment}")
        for part in reversed(key.strip().split(".")):
            change = {part: change}
        values = merge(values, change)
    return dict(values)


def differences(old: Mapping[str, Any], new: Mapping[str, Any], labels: tuple[str, str]) -> Iterator[str]:
    """A line for each nested key whose value differs, such as `parts: 8 in the model, 6 in the cache`."""
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, Mapping) and isinstance(after, Mapping):
            yield from (f"{key}.{line}" for line in differences(before, after, labels))
        elif before != after:
            yield f"{key}: {before} {labels[0]}, {after} {labels[1]}"
