"""Serving the page, and who may reach it."""

import ipaddress
import os
import re
import socket
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

import gradio as gr
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse

from kgvqa.api import Client
from kgvqa.errors import InputError
from kgvqa.progress import note
from kgvqa.web.page import build_page

MAX_UPLOAD = "100mb"
# The browser may load nothing from elsewhere, whatever Gradio's page asks for.
POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"
_OUTSIDE_TAGS = re.compile(rb'<link\b[^>]*href="https?://[^>]*>|<script\b[^>]*src="https?://[^>]*>\s*</script>')


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def login_for(host: str) -> tuple[str, str] | None:
    username, password = (os.environ.get(f"KGVQA_WEB_{name}") for name in ("USERNAME", "PASSWORD"))
    if username and password:
        return username, password
    if username or password or not is_loopback(host):
        raise InputError(f"To serve on {host} with a login, set both KGVQA_WEB_USERNAME and KGVQA_WEB_PASSWORD.")
    return None


def build_app(client: Client, login: tuple[str, str] | None) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        """Another site that is open in the user's browser can reach loopback too, under its own name or ours."""
        origin = request.headers.get("origin")
        foreign = origin is not None and urlsplit(origin).netloc != request.headers.get("host")
        if foreign or not (login or is_loopback(request.url.hostname)):
            return PlainTextResponse("This page serves only its own address.", 403)
        response = await respond(request)
        if response.headers.get("content-type", "").startswith("text/html") and request.url.path == "/":
            body = b"".join([chunk async for chunk in response.body_iterator])  # type: ignore[attr-defined]
            response = Response(_OUTSIDE_TAGS.sub(b"", body), response.status_code, media_type="text/html")
        response.headers["Content-Security-Policy"] = POLICY
        return response

    theme = gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"])
    mounted: FastAPI = gr.mount_gradio_app(
        app,
        build_page(client),
        "",
        auth=login,
        theme=theme,
        footer_links=[],
        max_file_size=MAX_UPLOAD,
        ssr_mode=False,
        enable_monitoring=False,
    )
    return mounted


def serve(client: Client, host: str, port: int) -> None:
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # For its login page too.
    app = build_app(client, login_for(host))
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port} ({error.strerror}). Try another --port.") from error
    note(f"Open http://{f'[{host}]' if ':' in host else host}:{port} in a browser. Ctrl+C stops it.")
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])
