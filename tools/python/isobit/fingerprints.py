"""Fingerprint files, and where two differ. Nothing here needs torch. See docs/differences.md."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from isobit.library import Error, InvalidArgument

FORMAT, VERSION = "isobit-fingerprint", 1
Fingerprint = dict[str, Any]
_MOST_BYTES = 100_000_000


def _texts(values: Any) -> bool:
    return all(isinstance(each, str) for each in values)


def _is_whole(found: Fingerprint) -> bool:
    kinds = dict(device=str, settings=dict, tokens=list, weights=dict, layers=list)
    if not all(isinstance(found.get(key), kind) and found[key] for key, kind in kinds.items()):
        return False
    return _texts(found["weights"].values()) and all(
        isinstance(layer, dict)
        and isinstance(layer.get("digests"), list)
        and len(layer["digests"]) == len(found["tokens"])
        and _texts([layer.get("name"), *layer["digests"]])
        for layer in found["layers"]
    )


def _parse(path: Path) -> Fingerprint | None:
    """None unless it is a fingerprint of some version."""
    try:
        with path.open("rb") as file:
            found = json.loads(file.read(_MOST_BYTES))
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) and found.get("format") == FORMAT else None


def read(path: str | os.PathLike[str]) -> Fingerprint:
    if (found := _parse(Path(path))) is None:
        raise InvalidArgument(f"{path} is not a fingerprint, or is cut short")
    if (version := found.get("format_version")) != VERSION:
        raise InvalidArgument(f"{path} has version {version}, and this release reads {VERSION}")
    if not _is_whole(found):
        raise InvalidArgument(f"{path} is a fingerprint with parts missing")
    return found


def require_writable(path: Path) -> None:
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise InvalidArgument(f"{path} is not a file's name in a folder that exists")
    if path.is_file() and path.stat().st_size and _parse(path) is None:
        raise InvalidArgument(f"{path} is not a fingerprint, so it is not replaced")


def write(fingerprint: Fingerprint, path: str | os.PathLike[str]) -> None:
    """The file appears whole, and replaces only a fingerprint. A pipe or a device is written to."""
    path, text = Path(path), json.dumps(fingerprint) + "\n"
    require_writable(path)
    try:
        if path.exists() and not path.is_file():
            path.write_text(text)
            return
        with tempfile.TemporaryDirectory(
            prefix=".isobit-partial-", dir=path.resolve().parent
        ) as folder:
            Path(folder, "new").write_text(text)
            Path(folder, "new").replace(path.resolve())
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None


def _in_weights(first: dict[str, str], second: dict[str, str]) -> str | None:
    differing = [name for name in first | second if first.get(name) != second.get(name)]
    if not differing:
        return None
    name = differing[0]
    only = "" if name in first and name in second else ", which only one of them has"
    return f"the weights differ: {len(differing)} of {len(first | second)}, among them {name}{only}"


def _in_layers(first: Fingerprint, second: Fingerprint) -> str | None:
    if first["tokens"] != second["tokens"]:
        return "the prompts differ, so the models' vocabularies or longest sequences do"
    for one, other in zip(first["layers"], second["layers"], strict=False):
        if one["name"] != other["name"]:
            return f"the models differ: one runs {one['name']} where the other runs {other['name']}"
        pairs = enumerate(zip(one["digests"], other["digests"], strict=True))
        if tokens := [index for index, (a, b) in pairs if a != b]:
            return (
                f"the weights are equal, and the first difference is in {one['name']}, at token "
                f"{tokens[0]}; {len(tokens)} of {len(one['digests'])} tokens differ there"
            )
    is_alike = len(first["layers"]) == len(second["layers"])
    return None if is_alike else "the models differ in their number of layers"


def difference(first: Fingerprint, second: Fingerprint) -> str | None:
    """The first layer and token that differ, or that the weights do. None if nothing does."""
    found = _in_weights(first["weights"], second["weights"]) or _in_layers(first, second)
    if found is None:
        return None
    ours, theirs = first["settings"], second["settings"]
    notes = [
        f"{key} is {ours[key]} and {theirs.get(key)}"
        for key in ours
        if ours[key] != theirs.get(key)
    ]
    return "\n".join([found, *notes])
