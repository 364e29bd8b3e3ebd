"""The page's own files. They are read once, so that a stalled disk cannot keep Stop from a screen."""

import hashlib
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FOLDER = Path(__file__).parents[1] / "page"
_FILES = {path.name: path.read_bytes() for path in _FOLDER.iterdir() if path.suffix in _TYPES}
VERSION = hashlib.sha256(repr(sorted(_FILES.items())).encode()).hexdigest()[:12]
"""A panel that stays open through an upgrade sees it change, and loads the page again."""

router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
@router.get("/page/{name}")
async def page(request: Request) -> Response:
    if (name := request.path_params.get("name", "index.html")) not in _FILES:
        raise HTTPException(404, "The page has no such file.")
    return Response(_FILES[name], media_type=_TYPES[Path(name).suffix])
