"""A guarded FastAPI app with templates, for a page to add its routes to."""

import logging
import traceback
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.exceptions import HTTPException

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.service import log
from smallpool_shared.web.access import page_token
from smallpool_shared.web.guard import Guard

_SHARED = "smallpool_shared.web"


class Site:
    """Add routes to `.app`, and give `.guarded` to a server.

    `package` holds `templates/`, which extend "base.html", and `static/`, served at /static.
    `nav` maps paths to labels. Scripts and styles must be files: inline ones are blocked.
    """

    def __init__(
        self,
        home: Path,
        package: str,
        title: str,
        link_command: str,
        nav: Mapping[str, str],
        max_body: int = 100_000,
    ) -> None:
        self.templates = Environment(
            loader=ChoiceLoader([PackageLoader(package), PackageLoader(_SHARED)]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.templates.globals.update(site_title=title, nav=nav)
        self.templates.filters["with_code"] = _with_code
        # FastAPI's own documentation pages load scripts from the internet.
        self.app = FastAPI(title=f"smallpool: {title}", docs_url=None, redoc_url=None)
        for kind in (SmallpoolError, HTTPException, RequestValidationError, Exception):
            self.app.add_exception_handler(kind, self._explain)
        for name in ("style.css", "page.css", "page.js"):
            self._serve_shared(name)
        self.app.mount("/static", StaticFiles(packages=[(package, "static")]))
        self.guarded = Guard(self.app, page_token(home), link_command, max_body, self._turn_away)

    def render(
        self, request: Request, template: str, /, status_code: int = 200, **values: object
    ) -> HTMLResponse:
        page = self.templates.get_template(template).render(path=request.scope["path"], **values)
        return HTMLResponse(page, status_code)

    def problem(self, request: Request, status: int, message: str, **values: object) -> Response:
        """A page for a browser, and `{"error": message}` for a program."""
        if "text/html" in request.headers.get("accept", ""):
            return self.render(request, "problem.html", status, message=message, **values)
        return JSONResponse({"error": message}, status)

    def _turn_away(self, request: Request, status: int, message: str) -> Response:
        if status == 413:
            return self.problem(request, status, message)
        return self.problem(request, status, message, is_stranger=True)

    async def _explain(self, request: Request, error: Exception) -> Response:
        if isinstance(error, SmallpoolError):
            return self.problem(request, 400, str(error))
        if isinstance(error, HTTPException):
            is_bare = error.detail == "Not Found"
            message = "There is no such page." if is_bare else error.detail
            return self.problem(request, error.status_code, message)
        if isinstance(error, RequestValidationError):
            faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors()[:5]]
            return self.problem(request, 422, " ".join(["That was not understood.", *faults]))
        # The error's own text may quote a customer's row.
        where = traceback.format_tb(error.__traceback__)[-3:]
        log("page failed", logging.ERROR, error=type(error).__name__, where=where)
        return self.problem(request, 500, "smallpool has a fault. Its log says where.")

    def _serve_shared(self, name: str) -> None:
        content = (files(_SHARED) / name).read_bytes()
        kind = "text/css" if name.endswith(".css") else "text/javascript"

        async def serve(_: Request) -> Response:
            return Response(content, media_type=kind)

        self.app.add_route(f"/{name}", serve, include_in_schema=False)


def see_other(path: str) -> RedirectResponse:
    """The answer to a form, so that reloading does not send it again."""
    return RedirectResponse(path, 303)


def _with_code(message: str) -> Markup:
    """Messages quote commands in backticks."""
    parts = message.split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(message)
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if i % 2 else part for i, part in enumerate(parts))
