"""A model's history, in words."""

from collections.abc import Mapping
from typing import Any


def described(event: Mapping[str, Any]) -> str:
    if event["command"] == "import":
        return f"import {event['model']}"
    taught = " ".join(event["data"] | (event["teacher"] or {}))
    how = ", ".join(filter(None, map(event.get, ("method", "size", "transfer"))))
    if not (outcome := event.get("outcome")):
        return f"{event['command']} ({how}): not trained"
    line = (
        f"{event['command']} {taught} ({how}): "
        f"{outcome['steps']:,} steps in {outcome['seconds'] / 60:.1f} minutes"
    )
    if verdict := event.get("verdict"):
        line += f", dev BLEU {verdict['plain']['bleu']:.1f} -> {verdict['trained']['bleu']:.1f}"
        line += ", so the plain pivot was kept" * (verdict["kept"] == "plain")
    return line
