"""The page in a real browser, with the worst headline and category that a newsroom could have."""

import json
import shutil
import warnings

import pandas as pd
import pytest
from browser.desk import check_page
from playwright.sync_api import sync_playwright

from citydesk.data.spreadsheet import write_csv

HEADLINE = "<script>document.title='run'</script><img src=x onerror=alert(1)> costs $5 & $6"
CATEGORY = "=<b>$\\x$&北"
LONG_CATEGORY = "Council, Courts/And A Great Deal Else That Goes On For Ever"
SECTIONS = ("leaderboard", "slices", "labels")
# The labels of a chart that leave it, cover each other, or are too small to read.
ILLEGIBLE = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect(), scale = frame.width / svg.viewBox.baseVal.width;
    const texts = [...svg.querySelectorAll("text")].map(t => [t, t.getBoundingClientRect()]);
    const cross = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    return texts.filter(([text, box]) => box.left < 0 || box.right > innerWidth
        || parseFloat(getComputedStyle(text).fontSize) * scale < 10
        || texts.some(([other, its]) => other !== text && cross(box, its))
    ).map(([text]) => text.textContent);
})"""
# The words that run over two lines. A hyphen or a slash is a fair place to break.
BROKEN_WORDS = """() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    for (let text; text = texts.nextNode();) {
        for (const word of text.data.matchAll(/[\\p{Script=Latin}\\d_]+/gu)) {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            const tops = [...range.getClientRects()].map(box => Math.round(box.top));
            if (new Set(tops).size > 1) broken.push(word[0]);
        }
    }
    return broken;
}"""
# For each drawn interval: its mark, and the one that its place beside the stroke at zero calls for.
MARKS = """() => [...document.querySelectorAll("#slices svg")].flatMap(svg => {
    const boxes = which => [...svg.querySelectorAll(which)].map(e => e.getBoundingClientRect());
    const [stroke] = boxes('use[style*="stroke: #1d2329"]');
    const marks = [...svg.querySelectorAll("text")].filter(text => /[▲▼≈]/.test(text.textContent));
    return boxes('path[style*="stroke-width: 2.5"]').map((line, row) => {
        const zero = (stroke.left + stroke.right) / 2;
        const drawn = line.left > zero ? "▲" : line.right < zero ? "▼" : "≈";
        return [marks[row].textContent.at(-1), drawn];
    });
})"""


def plant(project):
    slices = pd.read_csv(project.slices)
    for old, new in (("News", CATEGORY), ("Sports", LONG_CATEGORY)):
        slices["slice"] = slices["slice"].str.replace(old, new)
        for path in (project.insights, project.validation):
            path.write_text(path.read_text().replace(old, json.dumps(new)[1:-1]))
    for age, ratio in (("under 1 hour", 0.8), ("1 to 6 hours", 1.09), ("over a day", 1.11)):
        columns = ["questions", "mrr_ratio", "ratio_low", "ratio_high"]
        slices.loc[slices["slice"] == age, columns] = 99, ratio, ratio - 0.1, ratio + 0.1
    write_csv(slices, project.slices)
    insights = json.loads(project.insights.read_text())
    insights["examples"][0]["ours"][0]["title"] = HEADLINE
    project.insights.write_text(json.dumps(insights))
    gain = {"protocol": "p", "difference": 0.02, "low": 0.01, "high": 0.03, "p_corrected": 0.01}
    verdict = {"category": CATEGORY, "subcategory": "all", "model": f"{CATEGORY}/local"}
    rows = {
        "locality-verdicts": verdict | {"against": "global"} | gain,
        "fusion-ablation": {"model": "sasrec_mlp", "against": "sasrec_global"} | gain,
    }
    for name, row in rows.items():
        write_csv(pd.DataFrame([row]), project.reports / f"study-{name}.csv")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Install chromium.")
def test_the_page_is_drawn_offline_and_can_be_read_at_any_width(own_project, report):
    plant(own_project)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        report()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        page, requests, errors = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(own_project.report.as_uri())

        assert page.locator("body script, body img, svg b").count() == 0
        assert page.locator(".stories bdi").first.inner_text() == HEADLINE
        assert CATEGORY in page.locator("#slices svg text").all_text_contents()
        assert f"{CATEGORY}, local" in page.locator("#studies td").all_text_contents()
        assert page.locator("#synthetic").bounding_box()["y"] < 50

        for media, width in (("print", 700), ("screen", 1280), ("screen", 360)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(ILLEGIBLE) == []
            assert page.evaluate(BROKEN_WORDS) == []
            said, drawn = zip(*page.evaluate(MARKS), strict=True)
            assert said == drawn and set(said) == set("▲▼≈")
            for section in SECTIONS:
                chart = page.locator(f"#{section} svg").first
                assert chart.bounding_box()["width"] > 300
                assert chart.locator("path").count() >= 2
        assert (requests, errors) == ([own_project.report.as_uri()], [])
        check_page(page)
