"""A classifier's evaluation as one HTML file, with pictures of its worst mistakes."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path

import cv2

from sorter.core.files import write_whole
from sorter.training.evaluate.classified import ClassifiedItems
from sorter.training.teach.contact_sheet import thumbnail

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="sorter model eval">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Evaluation</title>
<style>
  body { font: 15px/1.45 system-ui, sans-serif; margin: 16px }
  pre { white-space: pre-wrap }
  figure { display: inline-block; vertical-align: top; width: 150px; margin: 4px; overflow-wrap: anywhere }
</style>
"""


def write_classified_report(path: Path, lines: Sequence[str], classified: ClassifiedItems) -> None:
    parts = [_HEAD, "<h1>Evaluation</h1><pre>", *map(escape, lines), "</pre><h2>The worst mistakes</h2>"]
    for example, verdict in classified.mistakes():
        jpeg = b64encode(cv2.imencode(".jpg", thumbnail(example)[..., ::-1])[1].tobytes()).decode()
        fate = f"ejected as {verdict.label}" if verdict.outlet else "accepted"
        caption = escape(f"{example.picture.name}: {classified.names[example.class_index]}, {fate}")
        picture = f'<img alt="" src="data:image/jpeg;base64,{jpeg}">'
        parts.append(f"<figure>{picture}<figcaption>{caption}</figcaption></figure>")
    write_whole(path, "\n".join(parts).encode(errors="replace"))
