import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def visit():
    """Opens a page at a phone's width, and checks that it fits and asks for no other file."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")

        def opened(path):
            page, asked = browser.new_page(viewport={"width": 390, "height": 800}), []
            page.on("request", lambda request: asked.append(request.url))
            page.goto(path.as_uri())
            assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
            assert page.evaluate("document.documentElement.scrollWidth") == 390
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            return page

        yield opened
        browser.close()
