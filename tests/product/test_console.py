"""The console in Chromium, beside real `serve` and `client run` processes."""

import re

import pytest
from playwright.sync_api import expect

from smallpool_shared.errors import SmallpoolError
from tests.support.browser import browser, check_layout, in_thread, page  # noqa: F401
from tests.support.live import COORDINATOR, LiveNetwork

MARKUP = '<img src=x> Tom & "Jo\'s" {{ 7*7 }} 100%/?#+é'
SLOW = 120_000


def go(tab, label):
    tab.get_by_role("navigation").get_by_role("link", name=label).click()


def invite(tab, name):
    """By keyboard."""
    go(tab, "Members")
    tab.get_by_label("Name of the business").fill(name)
    with tab.expect_navigation():
        tab.keyboard.press("Enter")


def row(tab, name):
    return tab.get_by_role("row").filter(has_text=name)


def test_from_an_empty_network_to_a_published_model(page, tmp_path):  # noqa: F811
    options = ("--model", "linear", "--no-retrain", "--wait", 1)
    with LiveNetwork(tmp_path, *options, shops=4, rows=400) as live:
        with pytest.raises(SmallpoolError, match="Start `smallpool coordinator serve`"):
            live.coordinator("console")
        live.serve()
        link = live.coordinator("console").strip()
        address, token = link.split("?token=")
        heading, status = page.get_by_role("heading", level=1), page.get_by_role("status")

        assert page.goto(address).status == 401
        expect(page.get_by_role("alert")).to_contain_text("smallpool coordinator console")
        check_layout(page, "console-private")
        page.goto(link)
        assert (page.url, page.evaluate("document.cookie")) == (address, "")
        expect(heading).to_have_text("Invite 3 businesses to begin")
        expect(page.get_by_role("button", name="Start training")).to_be_disabled()
        check_layout(page, "console-empty")

        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        for name in live.names:
            invite(page, name)
            page.get_by_role("button", name="Copy the code").press("Enter")
            expect(page.get_by_role("button", name="Copied")).to_be_visible()
            code = page.evaluate("navigator.clipboard.readText()")
            in_thread(live.client, name, "join", code, "--data", live.data(name))
        check_layout(page, "console-invite")
        *running, away = live.names
        for name in running:
            live.start(name)
        invite(page, MARKUP)
        expect(heading).to_have_text(f"Send this code to {MARKUP}")
        invite(page, away)
        expect(page.get_by_role("alert")).to_contain_text("already a member")

        # Nothing reloads a page: each must bring itself up to date.
        expect(page.get_by_text("Online", exact=True)).to_have_count(3, timeout=SLOW)
        expect(row(page, away)).to_contain_text("Never connected")
        check_layout(page, "console-members")
        go(page, "Overview")
        with page.expect_navigation() as started:
            page.get_by_role("button", name="Start training").click()
        assert "Under way" in started.value.text()
        check_layout(page, "console-training")
        expect(heading).to_have_text("Model version 1 is published", timeout=SLOW)
        expect(page.locator("#summary")).to_contain_text(
            re.compile(r"about [\d,]+ rows at 3 businesses")
        )
        expect(page.locator("#privacy")).to_contain_text("Trained with noise: epsilon 8")
        expect(status).to_contain_text(f"Left out: {away}, because it was offline.")
        page.get_by_role("button", name="Train again").click()
        expect(heading).to_have_text("Model version 2 is published", timeout=SLOW)
        expect(page.locator("#budget")).to_contain_text(re.compile(r"5\.9\d\s*Epsilon spent to"))
        check_layout(page, "console-overview")

        go(page, "Effects")
        recency = page.locator("#clear").get_by_role("table", name="recency")
        chances = [int(found) for found in re.findall(r"(\d+)%", recency.inner_text())]
        assert len(chances) == 3 and chances[0] < chances[1] < chances[2]
        check_layout(page, "console-effects")

        go(page, "Models")
        page.get_by_role("link", name="Roll back: version 1").click()
        assert live.network.versions.current == 2
        page.get_by_role("button", name="Publish version 1").click()
        expect(row(page, "Version 1")).to_contain_text("Published")
        assert live.network.versions.current == 1
        check_layout(page, "console-models")

        go(page, "Members")
        row(page, MARKUP).get_by_role("link").click()
        page.get_by_role("button", name="Withdraw the invite").click()
        page.get_by_role("link", name=f"Revoke {away}").click()
        assert away in live.network.members.active_keys()
        check_layout(page, "console-revoke")
        page.get_by_role("button", name="Revoke this member").click()
        expect(row(page, away)).to_contain_text("Revoked")
        assert list(live.network.members.active_keys()) == running
        assert not live.network.members.open_invites()

        page.close()
        assert live.stop(COORDINATOR) == 0
        assert address.rstrip("/") in live.log(COORDINATOR)
        assert token not in live.log(COORDINATOR)
