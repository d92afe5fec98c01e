import shutil
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import epimine

ALARMS = Path(__file__).parents[2] / "examples" / "alarms.csv"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = "gpu quic background-networking component-update sync"
SCRIPT = "<script>alert(1)</script>"
ODD_NAMES = {
    "Mains failure": SCRIPT,
    "Battery low": '"><img src=x>{{ 7 * 7 }}',
    "Site down": "</svg></title></select>&amp;",
    "Fan failure": "冷却ファンの故障が検出されました",
    "High temperature": "ارتفاع درجة الحرارة",
    "Signal lost": "W" * 400,
    "Link down": "red\x1b[31m \u202eup",
}

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH to open the report in")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in FLAGS.split())]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture(scope="module")
def report():
    table = pl.read_csv(ALARMS).with_columns(pl.col("alarm").replace(ODD_NAMES), pl.col("site") + SCRIPT)
    return epimine.report(epimine.read(table, by="site"), window="5m", target=ODD_NAMES["Site down"], horizon="10m")


@pytest.fixture
def page(browser, report, tmp_path):
    """The open report. No test may end with a console message, an error, a dialog or a further request."""
    path, page, heard = tmp_path / "report.html", browser.new_page(), []
    report.save(path)
    for kind in ("console", "pageerror", "dialog", "request"):
        page.on(kind, lambda happening: heard.append(getattr(happening, "url", happening)))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert heard == [path.as_uri()]


def figures(page, selector, attribute):
    return [float(item.get_attribute(attribute)) for item in page.locator(selector).all()]


def test_episodes_and_tables_sort(page):
    assert figures(page, "article", "data-support") == [105, 163, 110, 63]
    page.select_option("#order", label="Occurrences")
    assert figures(page, "article", "data-support") == [163, 110, 105, 63]
    for falling in (True, False):
        page.get_by_role("button", name="Peak").click()
        peaks = figures(page, ".activity .sortable td:last-child", "data-value")
        assert len(peaks) == 19
        assert peaks == sorted(peaks, reverse=falling)


def test_the_filter_keeps_what_has_the_type(page):
    page.select_option("#filter", label=SCRIPT)
    assert figures(page, "article:visible", "data-support") == [105]
    assert page.locator(".activity .sortable th:visible").all_inner_texts() == [SCRIPT]
    assert page.locator(".map tbody th:visible").all_inner_texts() == [SCRIPT]
    page.select_option("#filter", label="Door open")
    assert page.get_by_text("No episode has this type.").is_visible()
    page.select_option("#filter", label="All types")
    assert page.locator("article:visible").count() == 4


def test_names_show_as_typed(page):
    first = page.locator(".headlines li").first.locator(".type").all_inner_texts()
    assert first == [SCRIPT, "Generator failed", ODD_NAMES["Battery low"], ODD_NAMES["Site down"]]
    assert "".join(page.locator("#episode-1 .wide text").all_text_contents()).startswith(SCRIPT)
    page.locator(".map tbody tr", has_text=SCRIPT).locator(".dot").first.hover()
    assert page.inner_text("#readout").startswith(f"“{SCRIPT}” is followed by")
    assert "red\\u001b[31m \\u202eup" in page.inner_text(".activity")
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)


def test_it_fits_a_phone_and_has_two_themes_but_prints_light(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light
    page.click("#theme")
    page.emulate_media(media="print")
    assert background() == "rgb(255, 255, 255)"


def test_it_works_inside_a_notebooks_frame(browser, report):
    page = browser.new_page()
    page.set_content(report._repr_html_())
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Episodes").click()
    frame.locator("#filter").select_option(label=SCRIPT, timeout=5000)
    assert frame.locator("article:visible").count() == 1
    page.close()
