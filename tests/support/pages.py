"""A business's page with real workers, on a home that was handed a simulated network's model."""

import html
import os
import re
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

from fastapi.testclient import TestClient

from smallpool import SmallMLModel
from smallpool_client.business.business import Business
from smallpool_client.home.database import FILE_NAME
from smallpool_client.home.home import Home
from smallpool_client.pages.app import Pages
from smallpool_client.source import Source
from smallpool_shared.web.access import page_token
from smallpool_shared.wire.service_pb2 import Model


def trained_home(folder, table, target, **options):
    """The business holds the rows of the table's first shop, in own.csv."""
    pooled = (
        SmallMLModel(**{"epsilon": None} | {"model": "linear"} | options)
        .fit(table, target, "shop")
        .pooled
    )
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        connection.executescript((Path(__file__).parents[1] / "fixtures/client_1.sql").read_text())
    home = Home(folder)
    home.database.run("DELETE FROM member_state")
    home.database.run("DELETE FROM forgotten")
    terms = home.terms()
    terms.schema = pooled.layout.to_bytes()
    with home.facts.together():
        home.facts.terms = terms.SerializeToString()
        home.facts.data = None
    own = table[table["shop"] == table["shop"].iloc[0]].drop(columns="shop")
    own.to_csv(folder / "own.csv", index=False)
    os.utime(folder / "own.csv", (0, 0))
    source, business = Source.at(folder / "own.csv"), Business(home)
    business.use(source, source.load())
    home.store_model(Model(version=1, pooled=pooled.to_bytes()))
    business.adapt()
    return business


@contextmanager
def visiting(business):
    pages, token = Pages(business.home), page_token(business.home.folder)
    headers = {"Authorization": f"Bearer {token}", "Accept": "text/html"}

    async def app(scope, receive, send):
        # The test client keeps one event loop, which the workers need, only during a lifespan.
        await (pages.site.app if scope["type"] == "lifespan" else pages.site.guarded)(
            scope, receive, send
        )

    with TestClient(app, base_url="http://127.0.0.1", headers=headers) as client:
        try:
            yield client
        finally:
            client.portal.call(pages.close)


def form_of(page):
    """What a browser would send from the page that confirms columns."""
    fields = {"draft": re.search(r'name="draft" value="(\w+)"', page.text)[1]}
    for name, options in re.findall(r'name="(column-\d+)">(.*?)</select>', page.text, re.S):
        fields[name] = html.unescape(re.search(r'value="([^"]*)" selected', options)[1])
    return fields


def upload(client, content, name="today.csv"):
    content = content if isinstance(content, bytes) else content.to_csv(index=False).encode()
    return client.post("/add", files={"file": (name, content)})


def list_of(client, content, name="today.csv"):
    return client.post("/columns", data=form_of(upload(client, content, name)))


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.text)).split())
