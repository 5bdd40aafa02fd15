"""What every request passes before a page sees it: Host, Origin, token and size."""

import hashlib
import hmac
import re
from collections.abc import Callable
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port will do, since a tunnel or a container may map it. It is the name that stops a site
# which points its own at this computer.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_READING = ("GET", "HEAD")
_PUBLIC = ("/style.css", "/page.css")  # so that a refusal looks like the rest
_COOKIE_SECONDS = 30 * 86_400
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, our own forms would send Origin: null
    "X-Content-Type-Options": "nosniff",
}

Refuse = Callable[[Request, int, str], Response]


class Guard:
    def __init__(
        self, app: ASGIApp, token: str, link_command: str, max_body: int, refuse: Refuse
    ) -> None:
        self._app, self._token, self._max_body, self._refuse = app, token, max_body, refuse
        self._link_command = link_command
        # Browsers share cookies between ports, so each home names its own.
        self._cookie_name = f"smallpool-{self._derive('name')[:12]}"
        self._cookie = self._derive("cookie")
        self._too_large = f"That is too large. The limit is {max_body / 1e6:,g} MB."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._max_body:
                raise HTTPException(413, self._too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._intercept(Request(scope)) or self._app
        await answer(scope, receive_within_limit, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not _OWN_HOST.fullmatch(host):
            return self._refuse(request, 400, "This page answers only at 127.0.0.1 or localhost.")
        if origin not in (None, f"http://{host}"):
            return self._refuse(request, 403, "This request came from another site.")
        if request.method == "GET" and request.scope["path"] in _PUBLIC:
            return None
        if request.method == "GET" and _same(request.query_params.get("token", ""), self._token):
            return self._sign_in(request)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if not (scheme.lower() == "bearer" and _same(bearer, self._token)):
            if not _same(request.cookies.get(self._cookie_name, ""), self._cookie):
                return self._ask_for_token(request)
            if origin is None and request.method not in _READING:
                return self._refuse(request, 403, "This request did not come from the page.")
        if float(request.headers.get("content-length", 0)) > self._max_body:
            return self._refuse(request, 413, self._too_large)
        return None

    def _sign_in(self, request: Request) -> Response:
        """Set the cookie, and take the token out of the address bar."""
        query = request.url.remove_query_params("token").query
        path = "/" + quote(request.scope["path"].lstrip("/"))
        response = RedirectResponse(f"{path}?{query}" if query else path, 303)
        response.set_cookie(
            self._cookie_name, self._cookie, _COOKIE_SECONDS, httponly=True, samesite="lax"
        )
        return response

    def _ask_for_token(self, request: Request) -> Response:
        response = self._refuse(
            request,
            401,
            f"Open the link that `{self._link_command}` prints. "
            "A program sends that link's token in the header `Authorization: Bearer TOKEN`.",
        )
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    def _derive(self, purpose: str) -> str:
        return hmac.new(self._token.encode(), purpose.encode(), hashlib.sha256).hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
