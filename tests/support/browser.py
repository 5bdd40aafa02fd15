"""Headless Chromium. Import both fixtures: `from tests.support.browser import browser, page`."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

DESKTOP, PHONE = {"width": 1200, "height": 800}, {"width": 360, "height": 740}
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """Fails the test on a script or console error, or a request beyond the first origin opened.

    A page that itself comes with a 4xx status is a message to the user, and not such an error.
    """
    context = browser.new_context(viewport=DESKTOP)
    context.set_default_timeout(60_000)
    expect.set_options(timeout=60_000)
    tab, origins, faults, documents = context.new_page(), [], [], set()

    def is_foreign(url):
        origins.append(urlsplit(url)[:2])
        return origins[-1] != origins[0]

    def block(route):
        faults.append(f"left its origin: {route.request.url}")
        route.abort()

    def note_request(request):
        if request.is_navigation_request():
            documents.add(request.url)

    def note_message(message):
        is_refusal = "status of 4" in message.text and message.location["url"] in documents
        if message.type == "error" and not is_refusal:
            faults.append(f"{message.text} {message.location['url']}")

    context.route(is_foreign, block)
    tab.on("request", note_request)
    tab.on("console", note_message)
    tab.on("pageerror", lambda error: faults.append(str(error)))
    yield tab
    found = list(faults)
    context.close()
    assert not found


def check_layout(page, name):
    """The page fits a phone and its fields have labels. SCREENSHOTS names a folder for pictures."""
    assert not page.evaluate(
        """[...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
        .filter((field) => !field.labels.length && !field.ariaLabel).map((field) => field.name)"""
    )
    for device, size in (("phone", PHONE), ("desktop", DESKTOP)):
        page.set_viewport_size(size)
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{device}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name


def in_thread(function, *arguments):
    """For what calls `asyncio.run`, such as `client join`: Playwright has this thread's loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()
