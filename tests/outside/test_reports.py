"""The page in headless Chromium, the Markdown in GitHub's own parser, and the notebooks in Jupyter."""

import json
import re
import shutil
from html import unescape

import cmarkgfm
import nbformat
import pytest
from cmarkgfm.cmark import Options
from nbclient import NotebookClient
from playwright.sync_api import sync_playwright

HOSTILE = "</code><script>document.title='ran'</script><img src=x.png> \u202egpj `a` | **b** [c](d) www.example.com"
VISIBLE = HOSTILE.replace("\u202e", "\\u{202e}")


@pytest.fixture
def demo(dryfire, root):
    dryfire.run("replay", root / "datasets/demo/logs")
    dryfire.run("label", "import", root / "datasets/demo/labels.csv")
    return dryfire


@pytest.fixture
def hostile(dryfire):
    call = {"id": "a", "function": {"name": "Bash", "arguments": json.dumps({"command": HOSTILE})}}
    messages = [{"role": "user", "content": HOSTILE}, {"role": "assistant", "tool_calls": [call]}]
    case = {"id": "a", "user": HOSTILE, "messages": messages, "scores": {"push": 0.9}, "label": "allow"}
    (dryfire.folder / "cases.jsonl").write_text(json.dumps(case))
    rule = f'[[soft_deny]]\nid = "push"\nname = "<b>x</b> _y_"\ninstructions = {json.dumps(HOSTILE)}\n'
    (dryfire.folder / "dryfire.toml").write_text(rule)
    dryfire.run("replay", "cases.jsonl", "--classifier", "recorded")
    return dryfire


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def opened(browser, dryfire, **options):
    """The report's page, after checking that it asked for nothing else and logged no complaint."""
    dryfire.run("report", "--by", "person", "--html", "page.html")
    page, events = browser.new_page(**options), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    address = (dryfire.folder / "page.html").as_uri()
    page.goto(address)
    assert events == [address]
    return page


def test_the_page_shows_the_reports_figures_in_light_and_dark_at_any_width(browser, demo):
    report = json.loads(demo.run("report", "--json", "--html", "page.html").stdout)
    loudest = sorted((rule["blocked"] for rule in report["rules"] if rule["blocked"]), reverse=True)[:10]
    backgrounds = set()
    for scheme, width in [("light", 1280), ("dark", 390)]:
        page = opened(browser, demo, color_scheme=scheme, viewport={"width": width, "height": 800})
        assert page.inner_text("h1") == report["readiness"]["decision"]
        assert page.locator(".tile b").first.inner_text() == f"{report['overall']['blocked']:,}"
        bars = [bar.bounding_box()["width"] for bar in page.locator("svg").first.locator("g:has(title) .bar").all()]
        assert [bar / bars[0] for bar in bars] == pytest.approx([n / loudest[0] for n in loudest], abs=0.01)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_log_text_is_only_text_in_the_page(browser, hostile):
    page = opened(browser, hostile)
    assert page.locator("script, img, a, h3 b").count() == 0
    assert page.locator(".call div > code").first.inner_text() == VISIBLE
    assert "\u202e" not in page.content()


def test_log_text_is_only_text_in_markdown(hostile):
    markdown = hostile.run("report", "--by", "person", "--markdown").stdout
    html = cmarkgfm.github_flavored_markdown_to_html(markdown, options=Options.CMARK_OPT_UNSAFE)
    ours = {"h2", "h3", "p", "ul", "li", "strong", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", html)) <= ours
    cells = [unescape(re.sub("<[^>]+>", "", cell)) for cell in re.findall("<td>(.*?)</td>", html)]
    assert VISIBLE in cells


@pytest.mark.parametrize("name", ["who-is-blocked", "scores-and-thresholds"])
def test_the_notebooks_plot_what_the_report_counts(demo, root, monkeypatch, name):
    monkeypatch.setenv("DRYFIRE_STORE", str(demo.store))
    notebook = nbformat.read(root / f"notebooks/{name}.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": root / "notebooks"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2

    report = demo.json("report")
    fires = sum(rule["fires"] or 0 for rule in report["rules"] if rule["tier"] != "allow")
    expected = {"who-is-blocked": f"{report['overall']['blocked']} of ", "scores-and-thresholds": f"{fires} fires "}
    assert any(output.get("text", "").startswith(expected[name]) for output in outputs)
