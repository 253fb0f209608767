"""One self-contained HTML page about a model."""

from html import escape

from logitserve.model.model import Model


def render(model: Model, name: str) -> str:
    return f"<!doctype html><title>{escape(name)}</title><p>{len(model.classes)} classes"
