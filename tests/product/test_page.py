"""The business's page in Chromium, from joining to a ranked list, on a real network."""

import io
import json
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from smallpool.synthetic import synthetic_customers
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.local.actions import STILL_LIKELY
from smallpool_client.pages.views.words import advice
from smallpool_shared.errors import SmallpoolError
from tests.support.browser import browser, check_layout, in_thread, page  # noqa: F401
from tests.support.live import LiveNetwork, until

SHOP = "shop 01"
TODAY = synthetic_customers(1, 140, seed=5).drop(columns=["shop", "churned"])


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    schema = draft_schema(synthetic_customers(3, 150), "churned", "shop")
    schema = schema.model_copy(update={"purpose": "churn"})
    folder, options = tmp_path_factory.mktemp("page"), ("--model", "linear", "--no-retrain")
    with LiveNetwork(folder, *options, rows=150, schema=schema) as live:
        yield in_thread(live.launch)


def link(live, name=SHOP):
    until(lambda: "page ready" in live.log(name).rpartition('"started"')[2])
    return live.client(name, "page").strip()


def column(page, kind):  # noqa: F811
    return page.locator(f".ranked tbody {kind}").all_inner_texts()


def test_from_no_model_to_a_ranked_list(live, page):  # noqa: F811
    expect.set_options(timeout=60_000)
    heading, own_data = page.locator("h1"), live.data(SHOP).read_bytes()
    page.goto(link(live))
    expect(heading).to_contain_text("Waiting")
    check_layout(page, "page-waiting")
    in_thread(live.coordinator, "train")
    expect(heading).to_contain_text("Add a file")
    check_layout(page, "page-add")

    file = live.folder / "synthetic customers.csv"
    names = {"tenure": "Tenure (months)", "recency": "Days away", "monetary": "Monetary value"}
    TODAY.rename(columns=names).to_csv(file, index=False, sep=";", decimal=",")
    page.get_by_label("Your file").set_input_files(file)
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_label("tenure")).to_have_value("Tenure (months)")
    check_layout(page, "page-columns")
    page.get_by_role("button", name="Confirm and rank").click()
    expect(page.get_by_role("alert")).to_contain_text("lack 'recency'")
    page.get_by_label("recency").select_option("Days away")
    page.get_by_role("button", name="Confirm and rank").press("Enter")
    expect(heading).to_have_text("140 customers, ranked")
    check_layout(page, "page-customers")
    assert advice(STILL_LIKELY)["verdict"] == "Lower priority"
    page.locator(".ranked .badge").first.evaluate("(badge) => badge.append(' and more'.repeat(20))")
    check_layout(page, "page-long-badge")

    TODAY.to_csv(clean := live.folder / "clean.csv", index=False)
    live.client(SHOP, "predict", clean, "--out", live.folder / "out.csv")
    scored = pd.read_csv(live.folder / "out.csv").assign(worth=TODAY["monetary"])
    by_risk = scored.sort_values("probability", ascending=False)
    assert column(page, "th") == list(by_risk["customer_id"][:25])
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".paging")).to_contain_text("Page 2 of 6")
    assert column(page, "th") == list(by_risk["customer_id"][25:50])
    page.get_by_role("link", name="Chance of leaving").click()
    expect(page.locator(".ranked tbody th").first).to_have_text(by_risk["customer_id"].iloc[-1])

    page.get_by_text("Rank by expected gain").press("Enter")
    page.get_by_label("Or from a column").select_option("Monetary value")
    page.get_by_label("Cost of an offer").fill("15")
    page.get_by_label("% that work").fill("30")
    page.keyboard.press("Enter")
    gains = (scored["probability"] * 0.3 * scored["worth"] - 15).sort_values(ascending=False)
    expect(page.get_by_role("status")).to_contain_text(f"pays for {(gains > 0).sum()} of 140")
    assert column(page, ".gain") == [f"{gain:+.2f}" for gain in gains[:25]]
    page.locator("a.tile", has_text="High risk").click()
    expect(page.get_by_text("Show all")).to_be_visible()
    check_layout(page, "page-gain")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    exported = pd.read_csv(io.BytesIO(Path(download.value.path()).read_bytes()))
    to_call = scored.loc[gains.index].query("action.str.startswith('High risk')")
    assert list(exported["customer_id"]) == list(to_call["customer_id"]) != []

    page.locator(".ranked tbody a").first.press("Enter")
    expect(heading).to_have_text(to_call["customer_id"].iloc[0])
    *lines, total = (
        float(t.rstrip("%")) for t in page.locator("#reasons .number").all_inner_texts()
    )
    assert sum(lines) == pytest.approx(total)
    assert total == pytest.approx(100 * to_call["probability"].iloc[0], abs=0.051)
    expect(page.locator("#reasons")).to_contain_text("Days away is")
    check_layout(page, "page-customer")

    for name, words in {
        "Drivers": "How you differ from the network",
        "What you gained": "Going alone",
        "Health": "140 predictions are waiting",
        "What has left": "shop 01, shop 02, shop 03",
        "Connect a CRM": "/api/predict",
    }.items():
        page.get_by_role("link", name=name).first.click()
        expect(page.locator("main")).to_contain_text(words)
        check_layout(page, f"page-{name.split()[-1].lower()}")
    assert live.data(SHOP).read_bytes() == own_data
    assert live.status(SHOP)["source"] == str(live.data(SHOP))


def test_the_address_survives_a_restart_and_the_daemon_stays_light(live):
    links = [link(live, name) for name in live.names]
    assert len({urlsplit(one).port for one in links}) == 3
    base, _, token = links[0].partition("/?token=")
    with httpx.Client(base_url=base, trust_env=False, timeout=60) as program:
        assert program.get("/openapi.json").status_code == 401
        program.headers["Authorization"] = f"Bearer {token}"
        assert "tenure" in json.dumps(program.get("/openapi.json").json())
    daemon = live.processes[SHOP]
    assert not [area for area in daemon.memory_maps() if "numpy" in area.path]
    workers = daemon.children()
    assert live.stop(SHOP) == 0 and token not in live.log(SHOP)
    assert workers and not any(worker.is_running() for worker in workers)
    with pytest.raises(SmallpoolError, match="Start `smallpool client run`"):
        live.client(SHOP, "page")
    live.start(SHOP)
    until(lambda: live.log(SHOP).count("page ready") == 2)
    assert link(live) == links[0]
