"""Results as self-contained HTML and pictures. Jinja escapes every value, so users' text stays text."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("kgvqa.pages", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
