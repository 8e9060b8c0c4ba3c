"""The report as Chromium lays it out: on a desktop, on a phone, in the dark and on paper."""

import io
import re
import shutil
import unicodedata
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

import foppl

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")

DESKTOP, PHONE, A4 = 1200, 390, 688  # pixels; the last is within the page's margins
SCHOOLS = [
    *(f"{name} Community Primary School" for name in ("Ash", "Birch", "Cedar", "Elm", "Fir")),
    "St Mary and All Saints Church of England Voluntary Aided Community Primary School",
    "東京都立日比谷高等学校附属中学校",
    "東京都立西高等学校附属中学校",
    "山田\u3000学園",
]
TOWNS = [f"town {number}" for number in range(130)]
COLOURS = ["green", "red", "青"]
SOURCE = """
(let [base  (for [_ (levels school)] (sample (normal 0 1)))
      open  (for [_ (levels school)] (sample (flip 0.3)))
      place (for [_ (levels town)] (sample (normal 0 0.2)))
      p     (sample (dirichlet [1 1 1]))
      tiny  (sample (normal 1234.5678 0.0001))]
  (foreach [_ (levels school), b base] (observe (normal b 1) (get {:rating 0} :rating)))
  (observe (discrete p) (codes colour))
  (observe (normal (+ (get base (codes school)) (get place (codes town))) 1) 得点と出席日数の合計)
  {:base base :vast (* 1e12 tiny)})"""

# Each piece of text that is shown, with its box, the boxes that could cut it, and its look.
TEXTS = """selector => [...document.querySelectorAll(selector)].flatMap(root => {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), found = [];
  const sides = ({left, right, top, bottom}) => [left, right, top, bottom];
  while (walker.nextNode()) {
    const node = walker.currentNode, parent = node.parentElement, range = new Range();
    if (!node.data.trim() || !parent.checkVisibility()) continue;
    range.selectNode(node);
    const style = getComputedStyle(parent), isDrawn = parent instanceof SVGElement;
    let under = parent;
    while (getComputedStyle(under).backgroundColor == "rgba(0, 0, 0, 0)") under = under.parentNode;
    found.push({
      text: node.data,
      box: sides(range.getBoundingClientRect()),
      within: sides(root.getBoundingClientRect()),
      size: parseFloat(style.fontSize) * (isDrawn ? parent.getScreenCTM().a : 1),
      colours: [isDrawn ? style.fill : style.color, getComputedStyle(under).backgroundColor],
    });
  }
  return found;
})"""


@pytest.fixture(scope="module")
def posterior():
    rng, rows = np.random.default_rng(1), 390
    data = {
        "school": np.resize(SCHOOLS, rows).tolist(),
        "town": TOWNS * 3,
        "colour": [None, *rng.choice(COLOURS, rows - 1).tolist()],
        "得点と出席日数の合計": rng.normal(rng.choice([-2, 2], rows), 0.5),
    }
    return foppl.infer(foppl.compile(SOURCE, data), seed=1, draws=200)


@pytest.fixture(scope="module")
def opened(posterior, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "fit.html"
    foppl.report(posterior, path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)

        def open_(width, **media):
            page = browser.new_page(viewport={"width": width, "height": 800})
            page.emulate_media(**media)
            page.goto(path.as_uri())
            return page

        yield open_


def is_within(box, outer):
    (left, right, top, bottom), (start, end, head, foot) = box, outer
    return start - 1 <= left and right <= end + 1 and head - 1 <= top and bottom <= foot + 1


def overlap(a, b):
    return min(a[1], b[1]) - max(a[0], b[0]) > 1 and min(a[3], b[3]) - max(a[2], b[2]) > 2


def luminance(colour):
    channels = np.array(re.findall(r"\d+", colour)[:3], float) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


def contrast(colours):
    """As WCAG defines it."""
    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize(
    ("width", "media"), [(DESKTOP, "screen"), (PHONE, "screen"), (A4, "print")]
)
def test_the_text_of_charts_is_legible_whole_and_apart(opened, width, media):
    page = opened(width, media=media)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    texts = page.evaluate(TEXTS, "[role=img]")
    assert len(texts) > 200 and min(text["size"] for text in texts) >= 11
    assert [text["text"] for text in texts if not is_within(text["box"], text["within"])] == []
    pairs = ((a, b) for at, a in enumerate(texts) for b in texts[:at])
    assert [(a["text"], b["text"]) for a, b in pairs if overlap(a["box"], b["box"])] == []


def test_the_graph_is_legible_on_a_phone_and_its_text_is_inside_its_shapes(opened):
    texts = opened(PHONE).evaluate(TEXTS, ".graph .node")
    assert any("得点" in text["text"] for text in texts)
    assert all(text["size"] >= 9.9 and is_within(text["box"], text["within"]) for text in texts)


def test_a_phone_can_scroll_a_table_and_keep_its_names_in_view(opened):
    table = opened(PHONE).locator("#summary .scrolls").first
    table.evaluate("table => table.scrollLeft = 10000")
    name, last = (
        table.locator(f"tbody tr >> nth=0 >> {x}").last.bounding_box() for x in ("th", "td")
    )
    assert 0 <= name["x"] < name["x"] + name["width"] <= last["x"] <= PHONE - last["width"]


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_each_picture_has_its_categories_by_their_whole_names(opened, width):
    page = opened(width)

    def labels(section, subject):
        chart = f'#{section} figure [role=img][aria-label^="{subject}"]'
        return {text["text"] for text in page.evaluate(TEXTS, chart)}

    for section, site in (("densities", "base"), ("densities", "open"), ("predictive", "rating")):
        assert {f"{site}[{school}]" for school in SCHOOLS} <= labels(section, site)
    assert len(labels("densities", "place") & {f"place[{town}]" for town in TOWNS}) == 20
    assert set(COLOURS) <= labels("densities", "colour") & labels("predictive", "colour")


@pytest.mark.parametrize("label", ["place[town 77]", f"base[{SCHOOLS[7]}]"])
def test_an_element_is_found_by_its_label_with_its_density_and_trace(opened, posterior, label):
    page = opened(PHONE)
    page.click(f".elements > details > summary:has-text('{label.partition('[')[0]}')")
    element = page.locator(".elements details details", has_text=label)
    density, trace = element.locator("[role=img]").all()
    assert not density.is_visible()
    element.locator("summary").click()
    assert density.is_visible() and trace.is_visible()
    assert trace.locator("path").count() == posterior.chains

    # Read the mean off the picture, by its ticks.
    texts = page.evaluate(TEXTS, f'.elements [aria-label="{label}: density"]')
    ticks = [(sum(x["box"][:2]) / 2, float(x["text"])) for x in texts if x["text"] != "density"]
    box = density.locator("path").last.bounding_box()
    line = np.polyfit(*zip(*ticks, strict=True), 1)
    row = posterior.summary()[label]
    assert np.polyval(line, box["x"] + box["width"] / 2) == pytest.approx(
        row["mean"], abs=row["sd"]
    )


def test_the_browsers_search_opens_the_fold_that_has_a_label(opened):
    page = opened(DESKTOP)
    heading = page.locator(".elements details summary", has_text="place[town 77]")
    assert not heading.is_visible()
    page.goto(f"{page.url}#:~:text={quote('place[town 77] mean')}")  # a search, as a link makes one
    heading.wait_for(state="visible")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_stands_out_in_either_theme(opened, scheme):
    page = opened(DESKTOP, color_scheme=scheme)
    paper = luminance(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert paper < 0.02 if scheme == "dark" else paper > 0.9
    texts = page.evaluate(TEXTS, "header, section:not(#graph)")
    faint = {text["text"] for text in texts if contrast(text["colours"]) < 4.5}
    assert len(texts) > 500 and faint <= {"■\xa0"}
    graph = page.evaluate("getComputedStyle(document.querySelector('.graph svg')).filter")
    assert graph.startswith("invert") == (scheme == "dark")


def test_it_prints_whole_on_a4(opened, posterior):
    page = opened(A4, media="print", color_scheme="dark")
    assert luminance(page.evaluate("getComputedStyle(document.body).backgroundColor")) > 0.9
    texts = page.evaluate(TEXTS, "body")
    assert [text["text"] for text in texts if not is_within(text["box"], text["within"])] == []
    sheets = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    printed = unicodedata.normalize("NFKC", "\n".join(sheet.extract_text() for sheet in sheets))
    for town in TOWNS:  # in a table that the screen folds, up to its last column
        r_hat = posterior.summary()[f"place[{town}]"]["r_hat"]
        assert re.search(rf"place\[{town}\].* {r_hat:.3f}$", printed, re.MULTILINE)
    assert len(sheets) <= 12
