"""The guards and the server that both pages share."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, suppress

import httpx
import pytest
from fastapi import Request
from fastapi.testclient import TestClient

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.web.access import page_link, page_token, remembered_port
from smallpool_shared.web.serving import serve_page
from smallpool_shared.web.site import Site
from smallpool_shared.wire.address import Address

OWN, HTML = "http://127.0.0.1:8000", {"Accept": "text/html"}


def site_in(home):
    home.mkdir(exist_ok=True)
    site = Site(home, "smallpool_server.console", "Test", "get link", {}, max_body=1000)

    @site.app.get("/")
    @site.app.post("/")
    async def size(request: Request):
        return len(await request.body())

    @site.app.get("/fail")
    def fail(words: str, plainly: bool = True):
        raise (SmallpoolError if plainly else KeyError)(words)

    return site


def visitor(home, signed_in=True):
    client = TestClient(site_in(home).guarded, OWN, raise_server_exceptions=False)
    if signed_in:
        assert client.get("/", params={"token": page_token(home)}).status_code == 200
    return client


@pytest.mark.parametrize("path", ["/", "/openapi.json", "/static/console.css", "/missing"])
def test_nothing_is_served_without_the_token(tmp_path, path):
    client, token = visitor(tmp_path, signed_in=False), page_token(tmp_path)
    for wrong in ("", token[:-1], token + "x", "é"):
        header = {"Authorization": f"Bearer {wrong}".encode()}
        refusal = client.get(path, params={"token": wrong}, headers=header)
        assert refusal.status_code == 401 and "get link" in refusal.json()["error"]
    assert client.get(path, headers={"Authorization": f"Bearer {token}"}).status_code != 401


def test_the_link_sets_a_cookie_and_drops_the_token(tmp_path):
    client, token = visitor(tmp_path, signed_in=False), page_token(tmp_path)
    answer = client.get(f"{OWN}//a?token={token}&b=1", follow_redirects=False)
    assert answer.headers["location"] == "/a?b=1"
    cookie = answer.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and token not in cookie


def test_each_home_has_its_own_cookie_and_a_new_token_signs_everyone_out(tmp_path):
    first, second = visitor(tmp_path / "a"), visitor(tmp_path / "b")
    assert set(first.cookies).isdisjoint(second.cookies)
    restarted = visitor(tmp_path / "a", signed_in=False)
    restarted.cookies = first.cookies
    assert restarted.get("/").status_code == 200
    (tmp_path / "a/page.token").unlink()
    renewed = visitor(tmp_path / "a", signed_in=False)
    renewed.cookies = first.cookies
    assert renewed.get("/").status_code == 401


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX")
def test_the_token_is_for_its_owner_only(tmp_path):
    page_token(tmp_path)
    assert (tmp_path / "page.token").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": OWN}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:8001"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Host": "other.test", "Origin": "http://other.test"}, 400),
        ({"Host": "localhost.other.test", "Origin": "http://localhost.other.test"}, 400),
    ],
)
def test_only_the_page_itself_can_post_with_the_cookie(tmp_path, headers, status):
    client = visitor(tmp_path)
    cookie = "=".join(*client.cookies.items())
    assert client.post("/", headers={"Cookie": cookie, **headers}).status_code == status


def test_a_body_past_the_limit_is_refused_whether_or_not_it_states_its_size(tmp_path):
    client = visitor(tmp_path, signed_in=False)
    client.headers["Authorization"] = f"Bearer {page_token(tmp_path)}"
    assert client.post("/", content=b"x" * 1000).json() == 1000
    assert client.post("/", headers={"Content-Length": "1001"}).status_code == 413
    assert client.post("/", content=iter([b"x" * 600] * 2)).status_code == 413


def test_errors_are_plain_text_and_every_answer_has_the_headers(tmp_path):
    client, words = visitor(tmp_path), "<b>Run `<i>`."
    assert client.get("/fail", params={"words": words}).json() == {"error": words}
    shown = client.get("/fail", params={"words": words}, headers=HTML)
    assert "&lt;b&gt;Run <code>&lt;i&gt;</code>." in shown.text
    fault = client.get("/fail", params={"words": "a customer", "plainly": False}, headers=HTML)
    assert "a customer" not in fault.text
    stranger = visitor(tmp_path, signed_in=False).get("/")
    answers = (client.get("/"), shown, stranger, client.get("/docs"), client.get("/fail"), fault)
    assert [answer.status_code for answer in answers] == [200, 400, 401, 404, 422, 500]
    for answer in answers:
        assert answer.headers["cache-control"] == "no-store"
        assert "default-src 'none'" in answer.headers["content-security-policy"]


@asynccontextmanager
async def served(home):
    task = asyncio.create_task(serve_page(site_in(home).guarded, home))
    await asyncio.sleep(0)
    try:
        link = await asyncio.to_thread(page_link, home, "serve")
        async with httpx.AsyncClient(follow_redirects=True, trust_env=False) as client:
            assert (await client.get(link)).json() == 0
            yield link
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def test_a_link_outlives_a_restart_and_gives_way_if_its_port_is_taken(tmp_path):
    async def scenario():
        home, handler = tmp_path / "a", signal.getsignal(signal.SIGTERM)
        async with served(home) as link, served(tmp_path / "b") as other:
            assert link.startswith("http://127.0.0.1:") and link != other
            assert signal.getsignal(signal.SIGTERM) is handler
        with pytest.raises(SmallpoolError, match="Start `serve`"):
            page_link(home, "serve")
        async with served(home) as again:
            assert again == link
        taken = Address("127.0.0.1", remembered_port(home))
        with socket.create_server(taken):
            with pytest.raises(SmallpoolError, match=f"{taken}: .*Choose another port"):
                await serve_page(site_in(home).guarded, home, taken)
            async with served(home) as moved:
                assert moved != link

    asyncio.run(scenario())


def test_serving_a_page_imports_no_numerical_library():
    code = "import sys, smallpool_shared.web.site, smallpool_shared.web.serving\n"
    subprocess.run([sys.executable, "-c", code + "assert 'numpy' not in sys.modules"], check=True)
