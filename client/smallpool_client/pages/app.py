"""The site that `client run` serves. Nothing here imports a numerical library."""

from smallpool_client.daemon.daemon import Daemon
from smallpool_client.files.reading.options import MAX_BYTES
from smallpool_client.home.home import Home
from smallpool_client.pages.asking import Views
from smallpool_client.pages.endpoint import add_endpoint
from smallpool_client.pages.routes import add_file_routes, add_list_routes, add_model_routes
from smallpool_shared.web.serving import serve_page
from smallpool_shared.web.site import Site
from smallpool_shared.wire.address import Address

_NAV = {
    "/": "Customers",
    "/drivers": "Drivers",
    "/gained": "What you gained",
    "/health": "Health",
    "/sharing": "What has left",
}


class Pages:
    """The endpoint has a worker of its own, so that a CRM never waits for a large file."""

    def __init__(self, home: Home) -> None:
        self.site = Site(
            home.folder,
            "smallpool_client.pages",
            home.name,
            "smallpool client page",
            _NAV,
            MAX_BYTES,
        )
        self._views, self._predictions = Views(home.folder), Views(home.folder)
        add_file_routes(self.site, self._views, home)
        add_list_routes(self.site, self._views, home)
        add_model_routes(self.site, self._views, home)
        add_endpoint(self.site, self._predictions)

    async def close(self) -> None:
        await self._views.worker.close()
        await self._predictions.worker.close()


async def serve_pages(listen: Address | None, daemon: Daemon) -> None:
    pages = Pages(daemon.home)
    try:
        await serve_page(pages.site.guarded, daemon.home.folder, listen)
    finally:
        await pages.close()
