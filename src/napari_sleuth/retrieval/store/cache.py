"""Where indexes go in the user's cache folder."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...files import cache_folder
from ..collection import digest
from .tables import MANIFEST, read_manifest


def cached_indexes(origin: Mapping[str, Any]) -> dict[Path, dict[str, Any]]:
    """Return the manifests of a collection's indexes in the cache folder, the latest last."""
    found = {}
    for file in cache_folder().glob(f"indexes/*/{MANIFEST}"):
        with suppress(OSError, ValueError):
            if (manifest := read_manifest(file.parent))["origin"] == origin:
                found[file.stat().st_mtime_ns, file.parent] = manifest
    return {path: found[time, path] for time, path in sorted(found)}


def cache_path(origin: Mapping[str, Any], features: list[str]) -> Path:
    """Return the place in the user's cache folder for a collection's index of some features."""
    # The index of a folder that was moved and re-attached still has its old name.
    for path, manifest in cached_indexes(origin).items():
        if manifest["features"] == features:
            return path
    path = (
        cache_folder()
        / "indexes"
        / digest(origin.get("folder") or origin.get("project") or origin["name"], *features)
    )
    with suppress(OSError, ValueError):
        while read_manifest(path)["origin"].get("folder") != origin.get("folder"):
            path = path.with_name(digest(path.name))
    return path
