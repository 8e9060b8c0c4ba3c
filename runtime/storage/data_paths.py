"""Data under flat names, or paths: the column `x` of the map or frame `table` is `table.x`."""

from collections.abc import Collection, Mapping
from typing import Any

from foppl.compiler.graph.values import Map, Value


def by_path(data: Mapping[Any, Value], prefix: str = "") -> dict[str, Value]:
    """The data with each map whose keys are strings replaced by its entries."""
    found: dict[str, Value] = {}
    for name, value in data.items():
        entries = value.to_dict() if isinstance(value, Map) else {}
        if entries and all(isinstance(key, str) for key in entries):
            found |= by_path(entries, f"{prefix}{name}.")
        else:
            found[f"{prefix}{name}"] = value
    return found


def without(paths: Collection[str], data: Mapping[Any, Value]) -> dict[str, Value]:
    """The data by path, less what is at or under those paths."""
    under = tuple(f"{path}." for path in paths)
    return {name: x for name, x in by_path(data).items() if not f"{name}.".startswith(under)}


def keys_under(path: str, data: Mapping[str, Value]) -> list[str]:
    inner = (name.removeprefix(f"{path}.") for name in data if name.startswith(f"{path}."))
    return list(dict.fromkeys(name.partition(".")[0] for name in inner))


def at_path(path: str, data: Mapping[str, Value], default: Value = None) -> Value:
    """The inverse of `by_path`. A key may itself hold a dot, so `default` shows a map's keys."""
    if path in data:
        return data[path]
    entries = default.to_dict() if isinstance(default, Map) else {}
    known = {str(key).partition(".")[0] for key in entries}
    entries |= dict.fromkeys(key for key in keys_under(path, data) if key not in known)
    if not entries:
        return default
    return Map({key: at_path(f"{path}.{key}", data, x) for key, x in entries.items()})
