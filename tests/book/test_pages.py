"""The built book in Chromium, with no network. Run `make html` first."""

import re
import shutil
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect, sync_playwright

from book.tools import chapters

pytestmark = pytest.mark.book

HTML = chapters.ROOT / "_build" / "html"
SOURCES = [*sorted(chapters.ROOT.glob("book/*.md")), *chapters.scripts().values()]
each_page = pytest.mark.parametrize("name", [f"{path.parent.name}/{path.stem}.html" for path in SOURCES])
PHONE, DESK = {"width": 375, "height": 667}, {"width": 1280, "height": 720}
EXPLORERS = {"realness": 3, "hotspots": 4, "game": 11, "city": 12, "feedback": 14, "advice": 16}

PROSE = """() => {
  const article = document.querySelector("article.bd-article").cloneNode(true);
  article.querySelectorAll("pre, code, .sig, script, style, mjx-container").forEach((part) => part.remove());
  return article.textContent;
}"""
PAINTED = "(el) => [...el.querySelectorAll('canvas')].map((canvas) => canvas.toDataURL()).join()"


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(found, None))


@pytest.fixture
def visit(browser):
    """Opens a page, on a phone unless told otherwise. Any error or outside request fails the test."""
    faults = []

    def open_page(name, viewport=PHONE, scheme="light"):
        page = browser.new_page(viewport=viewport, color_scheme=scheme, offline=True)
        page.route(
            re.compile("^(https?|wss?):"), lambda route: (faults.append(route.request.url), route.abort())
        )
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.goto((HTML / name).as_uri())
        page.evaluate("window.MathJax?.startup?.promise")
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


@cache
def parsed(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


@each_page
def test_a_page_renders_on_a_phone(visit, name):
    page = visit(name)
    assert page.locator("article .math:not(:has(mjx-container)), [data-mml-node=merror]").count() == 0
    assert page.locator("[data-mml-node=mtext][fill=red]").count() == 0  # an unknown TeX command
    assert re.findall(r"\$\$|\$\\|\\\(|\\[a-z]+\{|\{[\w:-]+\}`|```|\*\*\w", page.evaluate(PROSE)) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@each_page
def test_a_page_has_working_links_described_pictures_and_a_modest_size(name):
    path = HTML / name
    for link in parsed(path).select("a[href], link[href], [src]"):
        address = urlsplit(link.get("href") or link["src"])
        if not address.scheme:
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            assert target.is_file(), address
            assert not address.fragment or parsed(target).find(id=unquote(address.fragment)), address
    pictures = parsed(path).select("article img")
    assert [picture["src"] for picture in pictures if len(picture.get("alt", "").split()) < 3] == []
    own_files = [path, *(path.parent / picture["src"] for picture in pictures)]
    assert sum(file.stat().st_size for file in own_files) < 3e6


@pytest.mark.parametrize("viewport", [PHONE, DESK])
def test_the_first_screen_shows_both_explanations(visit, viewport):
    page = visit("book/index.html", viewport)
    sentences = page.locator(".showcase strong")
    expect(sentences).to_contain_text(["the learned policy", "Pac-Man moves"])
    for part in [*sentences.all(), *page.locator(".showcase img").all()]:
        expect(part).to_be_in_viewport(ratio=0.99)


def test_chapters_keep_their_numbers():
    for number, script in chapters.scripts().items():
        assert parsed(HTML / "notebooks" / f"{script.stem}.html").article.h1.text.startswith(f"{number}. ")


def explorer_on(visit, name, **options):
    (script,) = chapters.scripts([EXPLORERS[name]]).values()
    page = visit(f"notebooks/{script.stem}.html", **options)
    explorer = page.locator(f"[data-explorer={name}][data-ready=static]")
    expect(explorer).to_be_visible(timeout=20_000)
    return page, explorer


@pytest.mark.parametrize("name", EXPLORERS)
def test_every_control_of_an_explorer_works_by_keyboard_on_a_dark_phone(visit, name):
    page, explorer = explorer_on(visit, name, scheme="dark")
    address = page.url
    controls = explorer.locator("input, select, canvas[tabindex], .bars [aria-pressed=false] >> visible=true")
    buttons = explorer.get_by_role("button", name=re.compile("Another mask|Next junction"))
    assert controls.count()
    for control in [*controls.element_handles(), *buttons.element_handles()]:
        before = explorer.evaluate(PAINTED)
        at_its_least = control.evaluate("(el) => el.type === 'range' && el.value === el.min")
        arrow = "ArrowUp" if at_its_least else "ArrowDown"
        for key in ("Enter",) if control.evaluate("(el) => el.type") == "button" else (arrow,) * 2:
            control.press(key)
        assert explorer.evaluate(PAINTED) != before, control.evaluate("(el) => el.outerHTML")
    for sideways in explorer.locator("input, canvas[tabindex], button").all()[:3]:
        sideways.press("ArrowRight")
    assert explorer.evaluate("(el) => el.scrollWidth <= el.clientWidth")
    assert "undefined" not in explorer.inner_text()
    paper = explorer.evaluate("(el) => getComputedStyle(el).backgroundColor")
    assert max(map(int, re.findall(r"\d+", paper))) < 80
    assert page.url == address  # the theme turns the page on an arrow key


def test_clicking_the_map_picks_the_nearest_place(visit):
    _, explorer = explorer_on(visit, "city", viewport=DESK)
    city, sentence = explorer.locator("canvas[tabindex]"), explorer.locator(".sentence").inner_text()
    box = city.bounding_box()
    city.click(position={"x": 0.79 * box["width"], "y": 0.93 * box["height"]})
    expect(explorer.locator("[name=cell] option:checked")).to_have_text("The airport")
    expect(explorer.locator(".sentence")).not_to_have_text(sentence)
    assert explorer.locator("[name=cell] option:not([hidden])").count() >= 36


def test_the_game_plays_and_pauses(visit):
    page, explorer = explorer_on(visit, "game")
    step = explorer.get_by_role("slider", name="Step")
    page.clock.install()
    step.fill("0")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    for button in ("Play", "Pause"):
        explorer.get_by_role("button", name=button).click()
        page.clock.run_for(1000)
        expect(step).to_have_value("5")
