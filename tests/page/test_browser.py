import random
import shutil
from contextlib import contextmanager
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


@pytest.fixture(scope="module")
def large_report():
    """Fifty pairs of types that are numbers, some negative and some fractional."""
    rng = random.Random(0)
    events = [
        (start + step, f"{(pair - 30) * 1.25 + step * 100:g}")
        for pair in range(50)
        for start in rng.sample(range(10**7), 40)
        for step in (0, 1)
    ]
    return epimine.report(epimine.read(pl.DataFrame(events, ["time", "event"], orient="row")), window=10)


@contextmanager
def opened(browser, report, folder):
    """No test may end with a console message, an error, a dialog or a further request."""
    path, page, heard = folder / "report.html", browser.new_page(viewport={"width": 900, "height": 600}), []
    report.save(path)
    for kind in ("console", "pageerror", "dialog", "request"):
        page.on(kind, lambda happening: heard.append(getattr(happening, "url", happening)))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert heard == [path.as_uri()]


@pytest.fixture
def page(browser, report, tmp_path):
    with opened(browser, report, tmp_path) as page:
        yield page


@pytest.fixture
def large_page(browser, large_report, tmp_path):
    with opened(browser, large_report, tmp_path) as page:
        yield page


def is_uncovered(item):
    """Whether the item's middle is on the screen, with nothing above it."""
    return item.evaluate(
        """item => {
            const box = item.getBoundingClientRect();
            return item.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
        }"""
    )


def figures(page, selector, attribute):
    return [float(item.get_attribute(attribute)) for item in page.locator(selector).all()]


def test_episodes_and_tables_sort(page):
    assert figures(page, "article", "data-support") == [163, 105, 110, 63]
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
    assert figures(page, ".headlines li:visible", "data-rank") == [2]
    assert page.locator("#offenders tbody th:visible").all_inner_texts() == [SCRIPT]
    assert page.locator("#causes tbody th:visible").all_inner_texts() == [SCRIPT, "Generator failed"]
    assert page.locator(".graphs > div:visible").count() == 1
    assert all(SCRIPT in text for text in page.locator(".cascades > div:visible").all_inner_texts())
    assert not page.locator(".verdict").is_visible()

    page.select_option("#filter", label=ODD_NAMES["Site down"])
    assert page.locator(".rules tbody th:visible").all_inner_texts() == ["Generator failed"]
    assert page.locator(".verdict").is_visible()
    assert page.locator(".map thead th:visible").all_inner_texts() == [ODD_NAMES["Site down"]]
    assert page.locator(".map .dot:visible").count() == page.locator(".map tbody tr:visible").count() == 3

    page.select_option("#filter", label="Door open")
    assert page.get_by_text("No episode has this type.").is_visible()
    page.select_option("#filter", label="All types")
    assert page.locator("article:visible").count() == 4


@pytest.mark.parametrize("selector", ["#episode-2", "#map h2", "#about h2"])
def test_the_page_stays_put_under_the_filter(page, selector):
    item = page.locator(selector)
    item.evaluate("item => scrollBy(0, item.getBoundingClientRect().top - 60)")
    before = item.bounding_box()["y"]
    page.focus("#filter")
    for label in (SCRIPT, "All types"):
        page.select_option("#filter", label=label)
        assert item.bounding_box()["y"] == pytest.approx(before, abs=2)


def test_a_cut_name_is_whole_in_the_filter_and_under_the_pointer(page):
    whole = ODD_NAMES["Signal lost"]
    assert page.locator("#offenders .wide", has_text="WWW").get_attribute("title") == whole
    page.select_option("#filter", page.locator("option", has_text="WWW").get_attribute("value"))
    assert whole in page.inner_text("#chosen")


def test_a_section_link_moves_the_focus_and_can_be_gone_back_from(page):
    page.get_by_role("link", name="Causes").click()
    assert page.url.endswith("#causes")
    assert page.evaluate("document.activeElement.id") == "causes"
    assert is_uncovered(page.locator("#causes h2"))
    page.go_back()
    assert page.url.endswith("report.html")


def test_print_has_every_row_or_names_the_filter(large_page):
    rows = large_page.locator(".activity .sortable tr:visible, #offenders tbody tr:visible")
    assert rows.count() == 30
    large_page.locator("#offenders .unfold").click()
    assert rows.count() == 120
    large_page.emulate_media(media="print")
    assert rows.count() == 200
    large_page.emulate_media(media="screen")
    large_page.select_option("#filter", label="2.5")
    large_page.emulate_media(media="print")
    assert large_page.locator("#chosen:visible").inner_text().endswith("only what has the type 2.5.")


def test_numeric_types_sort_as_numbers(large_page):
    large_page.locator(".activity").get_by_role("button", name="Type").click()
    for selector in (".activity .sortable th", "#filter option:not(:first-child)"):
        numbers = [float(text) for text in large_page.locator(selector).all_text_contents()]
        assert len(numbers) == 100
        assert numbers == sorted(numbers)


def test_a_large_map_has_keys_and_keeps_its_heads_and_readout_in_view(large_page):
    page, readout = large_page, large_page.locator("#readout")
    firsts = page.locator(".map tbody th")
    page.focus(".map")
    for key, place in (("ArrowDown", 0), ("ArrowDown", 1), ("ArrowRight", 2), ("End", 49), ("ArrowUp", 48)):
        page.keyboard.press(key)
        assert readout.inner_text().startswith(f"“{firsts.nth(place).inner_text()}” is followed by")
    assert "100% of the time (40 of 40)" in readout.inner_text()
    column = page.locator(".map thead th").nth(48)
    assert all(is_uncovered(item) for item in (page.locator(".current"), firsts.nth(48), column, readout))
    page.evaluate("scrollBy(0, document.querySelector('.map').getBoundingClientRect().top + 100)")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert is_uncovered(column)
    page.evaluate("scrollBy(0, -450)")
    assert is_uncovered(readout)


def test_names_show_as_typed(page):
    first = page.locator(".headlines li").nth(1).locator(".type").all_inner_texts()
    assert first == [SCRIPT, "Generator failed", ODD_NAMES["Battery low"], ODD_NAMES["Site down"]]
    assert "".join(page.locator("#episode-2 .wide text").all_text_contents()).startswith(SCRIPT)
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
