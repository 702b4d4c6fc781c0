import csv
import json
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from fancycle.experiments.page import write_html
from fancycle.experiments.report import write_report
from fancycle.experiments.summary import summary
from fancycle.ingest.ingest import ingest
from tests.experiments.support import START, Row, arm_rows, configured

ARMS = ("<script>document.title='run'</script>", '=HYPERLINK("x";"y")\x1b[2J' + "w" * 60)
CATEGORIES = ("<img src=x onerror=alert(1)>", "=1+1", "@sum", "$5 {{ deals }}", "電子")


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, file, width):
    """The page, offline. It must load nothing else, log nothing, and fit the width."""
    page = browser.new_page(offline=True, viewport={"width": width, "height": 800})
    problems, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    yield page
    assert not problems
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    page.close()


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    rows = arm_rows("control", categories=CATEGORIES[:1])
    for arm in ARMS:
        rows += arm_rows(arm, rate=0.5, categories=CATEGORIES)
    config = configured(folder, rows)
    return write_report(config, ingest(config), folder), folder


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_shows_the_report(browser, experiment, width):
    *_, report, folder = experiment
    with opened(browser, folder / "report.html", width) as page:
        assert "simulated" in page.inner_text("h1")
        assert report.reason in page.inner_text("#verdict")
        assert page.locator("#verdict").bounding_box()["y"] < 400
        for found in report.comparisons:
            assert f"{found.deciding.lift:+.2%}" in page.inner_text("#results")
            assert f"{found.lift:+.2%}" in page.inner_text("#tests")
        assert "Heavy" in page.inner_text("#segments")
        assert "sample of users" not in page.inner_text("body")


@pytest.mark.parametrize("width", [1280, 360])
def test_names_stay_text_in_the_page(browser, awkward, width):
    with opened(browser, awkward[1] / "report.html", width) as page:
        assert page.title() == "A/B report"
        assert all(name in page.text_content("body") for name in ARMS + CATEGORIES)
        assert page.locator("script").count() == 0


def test_names_stay_text_in_the_csv_and_the_terminal(awkward):
    report, folder = awkward
    with (folder / "report.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["arm"] for row in rows} == {"control", ARMS[0], f"'{ARMS[1]}"}
    assert [float(row["lift"]) for row in rows[4:]] == [c.lift for c in report.comparisons]
    with (folder / "categories.csv").open(encoding="utf-8") as file:
        names = {row["category"] for row in csv.DictReader(file)}
    assert names == {CATEGORIES[0], "'=1+1", "'@sum", *CATEGORIES[3:]}
    assert "\x1b" not in summary(report)


def test_the_smallest_log_gives_a_page_and_strict_json(browser, tmp_path):
    rows = [Row("u", "control", "", START, False), Row("v", "new", "", START, True)]
    config = configured(tmp_path, rows)
    write_report(config, ingest(config), tmp_path)
    saved = json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail)
    assert saved["comparisons"][0]["lift"] is None
    with opened(browser, tmp_path / "report.html", 1280) as page:
        assert "control has no clicks" in page.inner_text("#verdict")
        assert "withheld" in page.inner_text("#tests")


def test_the_page_says_when_curves_are_sampled(experiment, tmp_path):
    report = experiment[3]
    curves = report.curves.model_copy(update={"user_share": 0.04})
    write_html(report.model_copy(update={"curves": curves}), tmp_path / "report.html")
    assert "4% sample of users" in (tmp_path / "report.html").read_text()
