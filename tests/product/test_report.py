"""report.html: what it says, and how it behaves in a browser."""

import os
import re
import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest

from smallpool import SmallMLModel, SmallpoolError
from smallpool.evaluation.gains import gain
from smallpool.evaluation.held_out import left_out
from smallpool.reports import effects
from smallpool.synthetic import synthetic_customers
from tests.support.generated import generated

MARKUP = '<img src=x> $\\frac{a}$ & {{ 1 }} "店"'


def fitted(table, target="y", **options):
    return SmallMLModel(**{"epsilon": None} | {"model": "linear"} | options).fit(
        table, target, "shop"
    )


def page_of(model, folder, *evaluation, **options):
    model.save_report(folder / "report.html", *evaluation, **options)
    return (folder / "report.html").read_text(encoding="utf-8")


def words_of(page):
    return " ".join(re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.S).split())


@cache
def with_markup(task):
    table = generated(task, 45 if task == "binary" else 4, 40)[0]
    table["shop"] = table["shop"].replace({"s0": MARKUP, "s1": "w" * 120})
    if task != "regression":
        table["y"] = table["y"].map(lambda label: f"{label} {MARKUP}")
    table = table.rename(columns=lambda name: name if name == "shop" else f"{name} {MARKUP}")
    return fitted(table, f"y {MARKUP}")


@pytest.fixture(scope="module")
def phone():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 360, "height": 740})
        browser.close()


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_on_a_phone_it_fits_loads_nothing_and_keeps_text_as_text(task, phone, tmp_path):
    page_of(with_markup(task), tmp_path)
    requests, messages = [], []
    phone.on("request", lambda request: requests.append(request.url))
    phone.on("console", lambda message: messages.append(message.text))
    phone.goto(address := (tmp_path / "report.html").as_uri())
    if task == "binary":
        phone.get_by_text("Show all 45 businesses").press("Enter")
    assert (requests, messages) == ([address], [])
    assert phone.locator("img, script").count() == 0
    for section in ("#answer", "#businesses", "#importance", "#shrinkage"):
        assert MARKUP in phone.inner_text(section)
    assert phone.locator("svg").count() == 3 + (task == "binary")
    assert phone.evaluate("document.documentElement.scrollWidth") == 360
    assert not re.search(r"\bnan\b|\binf\b|None", phone.inner_text("body"))


def test_its_gain_is_near_that_on_new_rows_although_the_model_could_memorise():
    table, new = generated(businesses=10, new_rows=500, features=30, spread=0.3)
    model = fitted(table)
    held = left_out(model.businesses, model.fits)

    def loss(rows):
        chance = model.predict(rows)["probability"]
        return -np.log(chance.where(rows["y"] == 1, 1 - chance)).mean()

    assert loss(table) < loss(new) - 0.1
    assert held.losses["network"].mean() == pytest.approx(loss(new), abs=0.04)
    standing = [
        (own.standing.with_network, own.standing.alone) for own in model.businesses.values()
    ]
    together, alone = np.mean(standing, axis=0)
    assert gain(held).share == pytest.approx(1 - together / alone)


def test_importance_and_shrinkage_show_what_was_planted():
    table = generated("regression", 8, 40)[0]
    table["y"] = 3 * table["x2"] - table["x0"] + np.random.default_rng(0).normal(size=len(table))
    model = fitted(table)
    sizes = effects.importance(model.businesses, model.fits)
    assert list(sizes)[:2] == ["x2", "x0"]
    assert sizes["x2"] == pytest.approx(3 * np.sqrt(2 / np.pi), rel=0.15)
    found = effects.shrinkage(model.network.newcomer, model.fits, 2)
    assert found.network * table["y"].std() == pytest.approx([3, 1], rel=0.15)
    assert (found.together.std(axis=0) < found.alone.std(axis=0) / 2).all()


def test_it_leads_with_the_answer_and_says_where_figures_come_from(tmp_path):
    table = synthetic_customers(6, 80)
    model = fitted(table, "churned", prior="churn")
    page = page_of(model, tmp_path, synthetic=True)
    text = words_of(page)
    assert text.index("Synthetic data.") < text.index("Joining is") < text.index("Warnings")
    assert "a fit that left it out" in text
    assert "matched 4 of its 4 columns" in text
    assert "The network has 6 businesses" in text
    assert not any(customer in page for customer in table["customer_id"])
    assert page == page_of(model, tmp_path, synthetic=True)
    assert "Synthetic" not in page_of(model, tmp_path)


def test_a_dated_number_is_not_passed_off_as_a_forecast(tmp_path):
    table = generated("regression", 3, 60)[0]
    table["week"] = pd.Timestamp("2020-01-06") + pd.to_timedelta(7 * (table.index % 60), "D")
    model = SmallMLModel(model="linear", epsilon=None)
    evaluation = model.evaluate(table, "y", "shop", folds=2)
    assert "not a test of forecasting" in page_of(model, tmp_path)
    page = page_of(model, tmp_path, evaluation)
    assert "tested as a forecast" in page and "not a test of forecasting" not in page


@pytest.mark.filterwarnings("error", "ignore:.*gives away the outcome")
@pytest.mark.parametrize(
    ("task", "change", "options"),
    [
        ("regression", lambda t: t, {"alpha": 0.001}),
        ("regression", lambda t: t.assign(y=t["x0"] * 1e12), {}),
        ("binary", lambda t: t.assign(y=(t.index % 60 == 0) * 1), {}),
        ("binary", lambda t: t.assign(y=t["x0"] > 0), {"calibration": "local"}),
        ("binary", lambda t: t.assign(x0=1, x1=1, x2=1, x3=1), {}),
        ("binary", lambda t: t.assign(y=t["y"].mask(t["shop"] == "s0")), {"model": "auto"}),
        ("multiclass", lambda t: t, {"calibration": "split", "per_class": False}),
        ("binary", lambda t: t, {"epsilon": 2.0}),
    ],
    ids=["unbounded", "exact", "rare", "separated", "constant", "no rows", "split", "private"],
)
def test_awkward_networks_get_a_clean_page(task, change, options, tmp_path):
    text = words_of(page_of(fitted(change(generated(task, 4, 30)[0]), **options), tmp_path))
    assert "The figures in full" in text
    assert not re.search(r"\bnan\b|\binf\b|None", text)


def test_a_loaded_model_has_no_rows_to_report_on(tmp_path):
    with_markup("regression").save(tmp_path / "model")
    with pytest.raises(SmallpoolError, match="Call fit"):
        SmallMLModel.load(tmp_path / "model").save_report(tmp_path / "report.html")
