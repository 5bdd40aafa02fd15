"""Each page's address. A route checks what was asked, and a view in the worker answers it."""

import asyncio
from functools import partial
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response, UploadFile
from pydantic import BaseModel, Field

from smallpool_client.files.reading.options import MAX_BYTES, MAX_FILE_COLUMNS, MAX_ROWS
from smallpool_client.home import uploads
from smallpool_client.home.home import Home
from smallpool_client.pages.asking import Views
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.web.site import Site, see_other

_LIMITS = f"{MAX_ROWS:,} rows, {MAX_FILE_COLUMNS:,} columns and {MAX_BYTES / 2**30:g} GB"
_EXPORTS = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

Text = Annotated[str, Field(max_length=500)]


class Choices(BaseModel):
    """How the list is shown. It lives in the address, so a view can be bookmarked."""

    search: Text = ""
    action: Text = ""
    outcome: Text = ""
    sort: Literal["", "figure", "-figure", "gain", "-gain", "customer", "-customer"] = ""
    page: int = 1
    value: Text = ""
    value_column: Text = ""
    cost: Text = ""
    success: Text = ""

    def link(self, path: str = "/", **changes: object) -> str:
        query = urlencode(self.model_copy(update=changes).model_dump(exclude_defaults=True))
        return f"{path}?{query}" if query else path


Chosen = Annotated[Choices, Query()]


def add_list_routes(site: Site, views: Views, home: Home) -> None:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def customers(request: Request, chosen: Chosen) -> Response:
        if home.facts.model_digest is None:
            return _no_model(site, request, home)
        shown = await views.ask("ranking:customers", **chosen.model_dump())
        template = "customers.html" if "customers" in shown else "add.html"
        waiting = home.facts.page_draft is not None
        return site.render(
            request, template, chosen=chosen, limits=_LIMITS, waiting=waiting, **shown
        )

    @router.get("/customers/{position}")
    async def customer(request: Request, position: int, chosen: Chosen) -> Response:
        shown = await views.ask("customer:customer", position=position, **chosen.model_dump())
        return site.render(request, "customer.html", chosen=chosen, **shown)

    @router.get("/export.{form}")
    async def export(form: Literal["csv", "xlsx"], chosen: Chosen) -> Response:
        content = await views.content("ranking:export", form=form, **chosen.model_dump())
        headers = {"Content-Disposition": f'attachment; filename="ranked-customers.{form}"'}
        return Response(content, media_type=_EXPORTS[form], headers=headers)

    site.app.include_router(router)


def add_file_routes(site: Site, views: Views, home: Home) -> None:
    router = APIRouter(include_in_schema=False)
    # Each change sweeps away unused copies, and must not take one that is still arriving.
    one_change = asyncio.Lock()

    @router.get("/add")
    async def add_form(request: Request) -> Response:
        if home.facts.model_digest is None:
            return _no_model(site, request, home)
        waiting = home.facts.page_draft is not None
        return site.render(request, "add.html", limits=_LIMITS, problems=[], waiting=waiting)

    @router.post("/add")
    async def add(file: UploadFile) -> Response:
        async with one_change:
            path = await asyncio.to_thread(uploads.store, home, file.filename or "", file.file)
            await views.ask("adding:add", path=str(path))
        return see_other("/columns")

    @router.get("/columns")
    async def columns(request: Request) -> Response:
        return await show_columns(request, None)

    async def show_columns(request: Request, problem: str | None) -> Response:
        if not (shown := await views.ask("adding:columns")):
            return see_other("/add")
        return site.render(
            request, "columns.html", 400 if problem else 200, problem=problem, **shown
        )

    async def change(view: str, then: str, request: Request) -> Response:
        try:
            async with one_change, request.form(max_files=0) as form:
                await views.ask(view, **{name: str(value) for name, value in form.items()})
        except SmallpoolError as error:
            return await show_columns(request, str(error))
        return see_other(then)

    router.add_route("/columns", partial(change, "adding:confirm", "/"), ["POST"])
    router.add_route("/reading", partial(change, "adding:reread", "/columns"), ["POST"])
    router.add_route("/remove", partial(change, "adding:remove", "/"), ["POST"])
    site.app.include_router(router)


def add_model_routes(site: Site, views: Views, home: Home) -> None:
    async def show(view: str, request: Request) -> Response:
        name = view.partition(":")[2]
        if name in ("drivers", "gained") and home.facts.model_digest is None:
            return _no_model(site, request, home)
        shown = await views.ask(view, outcome=request.query_params.get("outcome"))
        return site.render(request, f"{name}.html", **shown)

    for view in ("drivers:drivers", "records:gained", "records:health", "records:sharing"):
        site.app.add_route(f"/{view.partition(':')[2]}", partial(show, view), ["GET"])


def _no_model(site: Site, request: Request, home: Home) -> Response:
    """Needs no worker, because it reloads itself until a model arrives."""
    connection = home.facts.connection or "starting"
    return site.render(request, "waiting.html", connection=connection, problems=home.problems())
