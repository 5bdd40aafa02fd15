"""The console's pages and forms. Handlers run in threads, so that none holds up a round."""

from datetime import datetime
from typing import Annotated

from fastapi import Form, Request, Response

from smallpool_server.console.effects import effects_page
from smallpool_server.operator.network import INVITE_DAYS, Network
from smallpool_server.operator.status import network_status
from smallpool_server.operator.training import request_training
from smallpool_server.service.coordinator import Companion, Coordinator
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.web.serving import serve_page
from smallpool_shared.web.site import Site, see_other
from smallpool_shared.wire.address import Address

_NAV = {"/": "Overview", "/members": "Members", "/models": "Models", "/effects": "Effects"}


def console_on(listen: Address | None) -> Companion:
    async def serve(coordinator: Coordinator) -> None:
        network = coordinator.network
        await serve_page(Console(network).site.guarded, network.home, listen)

    return serve


class Console:
    def __init__(self, network: Network) -> None:
        self._network = network
        self.site = Site(
            network.home, __package__, "Coordinator", "smallpool coordinator console", _NAV
        )
        self.site.templates.filters["when"] = _when
        app = self.site.app
        app.get("/")(self.overview)
        app.post("/train")(self.train)
        app.get("/members")(self.members)
        app.post("/members/invite")(self.invite)
        app.get("/members/revoke")(self.confirm_revoke)
        app.post("/members/revoke")(self.revoke)
        app.get("/models")(self.models)
        app.get("/models/{number}/publish")(self.confirm_publish)
        app.post("/models/{number}/publish")(self.publish)
        app.get("/effects")(self.effects)

    def overview(self, request: Request) -> Response:
        return self._show(request, "overview.html")

    def train(self) -> Response:
        request_training(self._network)
        return see_other("/")

    def members(self, request: Request) -> Response:
        return self._show(request, "members.html", name="", days=INVITE_DAYS, problem=None)

    def invite(
        self,
        request: Request,
        name: Annotated[str, Form()] = "",
        days: Annotated[float, Form()] = INVITE_DAYS,
        replace: Annotated[bool, Form()] = False,
    ) -> Response:
        name = name.strip()
        # Reloading the page of a code must not quietly cancel the one that was sent.
        if name in self._network.members.open_invites() and not replace:
            return self._show(request, "replace.html", name=name, days=days)
        try:
            code = self._network.invite(name, days)
        except SmallpoolError as error:
            return self._show(request, "members.html", 400, name=name, days=days, problem=error)
        return self._show(request, "invite.html", name=name, days=days, code=code)

    def confirm_revoke(self, request: Request, name: str) -> Response:
        members = self._network.members
        is_member = name in members.active_keys()
        if not is_member and name not in members.open_invites():
            return see_other("/members")
        return self._show(request, "revoke.html", name=name, is_member=is_member)

    def revoke(self, name: Annotated[str, Form()]) -> Response:
        self._network.revoke(name)
        return see_other("/members")

    def models(self, request: Request) -> Response:
        return self._show(request, "models.html")

    def confirm_publish(self, request: Request, number: int) -> Response:
        self._network.versions.message(max(number, 0))
        return self._show(request, "publish.html", number=number)

    def publish(self, number: int) -> Response:
        self._network.versions.roll_back(max(number, 0))
        return see_other("/models")

    def effects(self, request: Request, label: int | None = None) -> Response:
        version = self._network.versions.current
        if version is None:
            return self._show(request, "effects.html", model=None)
        model = self._network.versions.model(version)
        shown = effects_page(model, label)
        return self._show(request, "effects.html", model=model, version=version, **shown)

    def _show(
        self, request: Request, page: str, status: int = 200, /, **values: object
    ) -> Response:
        state = network_status(self._network)
        active = [member for member in state["members"] if member["state"] == "active"]
        return self.site.render(
            request,
            page,
            status,
            state=state,
            active=active,
            quorum=self._network.config().policy.quorum_of(len(active)),
            **values,
        )


def _when(timestamp: str) -> str:
    time = datetime.fromisoformat(timestamp)
    return f"{time.day} {time:%b %Y, %H:%M} UTC"
