"""POST /api/predict, for a CRM, and its OpenAPI description."""

import json
from typing import Annotated, Any

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from smallpool_client.files.reading.options import MAX_FILE_COLUMNS
from smallpool_client.pages.asking import Views
from smallpool_shared.web.site import Site

PATH, MAX_CUSTOMERS, MAX_BODY = "/api/predict", 10_000, 10_000_000
_SCHEMAS = "#/components/schemas/"

Customer = Annotated[
    dict[str, str | bool | int | float | None], Field(min_length=1, max_length=MAX_FILE_COLUMNS)
]


class Offer(BaseModel):
    """Adds `expected_gain` = probability x success x value - cost, and `gain_rank`."""

    model_config = ConfigDict(extra="forbid")

    value: float | str = Field(description="A customer's worth, or the field that holds it.")
    cost: float = Field(0.0, description="What one offer costs.")
    success: float = Field(1.0, description="The share of offers that work.")
    outcome: str | None = Field(None, description="With several classes, the one at stake.")


class Question(BaseModel):
    """Fields have the network's column names, or the ones that you confirmed as yours."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    customers: list[Customer] = Field(min_length=1, max_length=MAX_CUSTOMERS)
    offer: Offer | None = None


class Prediction(BaseModel):
    """Also holds the identifiers, and `probability_<label>` where there are several classes."""

    model_config = ConfigDict(extra="allow")

    prediction: str | float = Field(description="The likeliest outcome, or the forecast.")
    probability: float | None = Field(None, description="Of the event, for two outcomes.")
    credible_low: float | None = Field(None, description="Of the probability, or of the mean.")
    credible_high: float | None = None
    conformal_set: str | None = Field(None, description="Outcomes not ruled out, joined by |.")
    conformal_low: float | None = Field(None, description="Of the outcome; null if unbounded.")
    conformal_high: float | None = None
    action: str
    reasons: str
    expected_gain: float | None = None
    gain_rank: int | None = None


class Answer(BaseModel):
    model_version: int
    predictions: list[Prediction] = Field(description="In the order of `customers`.")
    notes: list[str]


class Problem(BaseModel):
    error: str


def add_endpoint(site: Site, views: Views) -> None:
    app = site.app
    app.router.routes[:] = [r for r in app.routes if getattr(r, "path", "") != "/openapi.json"]
    content = {"application/json": {"schema": {"$ref": f"{_SCHEMAS}Question"}}}

    @app.post(
        PATH,
        summary="Predict for some customers",
        operation_id="predict",
        response_model=Answer,
        responses={status: {"model": Problem} for status in (400, 401, 413, 422)},
        openapi_extra={"requestBody": {"required": True, "content": content}},
    )
    async def predict(request: Request) -> Response:
        question = await _read_question(request)
        answer = await views.content("endpoint:predict", **question.model_dump())
        return Response(answer, media_type="application/json")

    @app.get("/openapi.json", include_in_schema=False)
    async def description() -> Response:
        return JSONResponse(_described(app.openapi(), await views.ask("endpoint:customer_schema")))

    @app.get("/api", include_in_schema=False)
    async def guide(request: Request) -> Response:
        customer = await views.ask("endpoint:customer_schema")
        body = json.dumps({"customers": customer["examples"]}, indent=2, ensure_ascii=False)
        address = f"http://{request.headers['host']}{PATH}"
        limits = f"{MAX_CUSTOMERS:,} customers and {MAX_BODY / 1e6:g} MB"
        return site.render(
            request, "api.html", customer=customer, body=body, address=address, limits=limits
        )


async def _read_question(request: Request) -> Question:
    """By hand, because the site's own limit is the far larger one for files."""
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    async for piece in request.stream():
        body += piece
        if max(len(body), declared) > MAX_BODY:
            raise HTTPException(413, f"That is over {MAX_BODY / 1e6:g} MB. Send fewer customers.")
    try:
        return Question.model_validate_json(body)
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_input=False)) from None


def _described(document: dict[str, Any], customer: dict[str, Any]) -> dict[str, Any]:
    """FastAPI's description, with this network's columns and the token."""
    question = Question.model_json_schema(ref_template=_SCHEMAS + "{model}")
    question["properties"]["customers"]["items"] = {"$ref": f"{_SCHEMAS}Customer"}
    schemas = question.pop("$defs") | {"Question": question, "Customer": customer}
    components = {
        "schemas": document["components"]["schemas"] | schemas,
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    return document | {"components": components, "security": [{"token": []}]}
