import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.integration.web.fixtures import api, engine

__all__ = ["api", "engine"]

NO_TRAFFIC_OF_ITS_OWN = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]

expect.set_options(timeout=30_000)


# Playwright keeps an event loop running on the main thread, which must be gone before other modules' tests run.
@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "the board's tests need Chromium; scripts/get-chromium installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=NO_TRAFFIC_OF_ITS_OWN)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or the page asks another host for anything or tries to."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: urlsplit(request.url).hostname == "127.0.0.1" or faults.append(request))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message))
        yield page
    assert faults == []
