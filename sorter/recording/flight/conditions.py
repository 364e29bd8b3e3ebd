"""All that verdicts rest on, besides the frames and what vision has learned. A recording's notes hold it."""

import json
import zlib
from typing import Any

from sorter.camera.notes import Notes
from sorter.config.camera import CameraSettings
from sorter.config.line import LineFile
from sorter.pipeline.product import Routed
from sorter.vision.view.stored_view import view_path

_OF_THE_SOURCE = {*CameraSettings.model_fields, "source", "path", "latency_ms", "name"} - {"white_balance"}
_OF_AN_OUTLET = {"name", "lanes", "pitch_mm", "offset_mm", "distance_mm", "response_ms"}


def settings_of(config: LineFile) -> dict[str, Any]:
    """The keys that vision reads, as JSON gives them back. None of them is a secret."""
    tables = {
        "line": {"kind": config.line.kind, "reject_outlet": config.reject_outlet},
        "camera": config.camera.model_dump(exclude=_OF_THE_SOURCE),
        "vision": config.vision.model_dump(),
        "carriers": config.carriers.model_dump(),
        **{f"outlet.{each.name}": each.model_dump(include=_OF_AN_OUTLET) for each in config.outlets},
    }
    settings = {f"{table}.{key}": value for table, keys in tables.items() for key, value in keys.items()}
    return dict(json.loads(json.dumps(settings)))


def stored_view_of(config: LineFile) -> dict[str, object] | None:
    """Whoever saves a recording copies it from here, if it is still the same."""
    path = view_path(config).absolute()
    return {"path": str(path), "crc32": zlib.crc32(path.read_bytes())} if path.is_file() else None


def changed_settings(config: LineFile, notes: Notes) -> str:
    """Names the first few keys that had another value."""
    now, then = settings_of(config), notes["settings"]
    then = {f"camera.{key}": 0 for key in ("offset_mm", "upstream_mm", "mirrored")} | then  # 0.1.0 had none.
    keys = [key for key in now | then if now.get(key) != then.get(key)]
    named = (f"{key} was {then[key]}" if isinstance(then.get(key), int | float | str) else key for key in keys[:3])
    return ", ".join(named)


def recipe_of(routed: Routed) -> dict[str, Any]:
    summary, routes = routed.summary, routed.routes
    return {
        "name": summary.choice.name,
        "path": str(summary.choice.path.absolute()),
        "text": summary.choice.text,
        "model": summary.model,
        "model_key": summary.model_key,
        "classes": list(routes.names),
        "confidence": routes.confidence,
        "rules": [rule.title for rule in routes.rules],
    }
