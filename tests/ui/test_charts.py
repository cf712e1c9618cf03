"""The SQL tab's chart is true to its rows, or says why there is none."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

# Each dot's value on both axes, as a reader would take it from the first and last labels.
READ_DOTS = """(plot) => {
    const scale = (labels, place) => {
        const [first, last] = [labels[0], labels[labels.length - 1]];
        const value = (label) => Number(label.textContent.replaceAll(",", ""));
        const at = (label) => label[place].baseVal[0].value;
        const perPixel = (value(last) - value(first)) / (at(last) - at(first));
        return (pixel) => value(first) + perPixel * (pixel - at(first));
    };
    const [x, y] = ["x", "y"].map((side) => scale(plot.querySelectorAll(`text.${side}`), side));
    return [...plot.querySelectorAll("circle")].flatMap(
        (dot) => [x(dot.cx.baseVal.value), y(dot.cy.baseVal.value)]);
}"""
REASONS = {
    "from range(3)": "a column of labels, times or numbers, and then",
    "select 1, 'a' as word": "“word” does not",
    "select 1, 2": "at least two rows",
    "values (1, null::int), (2, 3)": "fewer than two rows have a finite value",
    "select (2::hugeint << 70) + range as id, range from range(3)": "“id” are too close together",
    "from (values ('a', null::int), ('b', null)) t(name, n)": "no finite value in “n”",
}


def test_a_chart_is_true_to_its_rows_or_says_why_there_is_none(shared_collector, visit):
    page = visit(shared_collector, "tab=sql")
    caption = page.locator("figcaption")

    def ask(sql):
        page.get_by_label("SQL").fill(sql)
        page.keyboard.press("Control+Enter")

    rows = "(1000, -0.25), (-3, 0.5), (null, 1), (10, null), (10, 0.125), ('inf'::double, 1)"
    ask(f"from (values {rows}) t(size, cost)")
    expect(caption).to_have_text(
        "cost against size · 3 rows with NULL or no finite value are left out"
    )
    dots = page.locator(".plot").evaluate(READ_DOTS)
    assert dots == pytest.approx([1000, -0.25, -3, 0.5, 10, 0.125], abs=0.001)

    ask("select range as n, 7 as same from range(10001)")
    expect(caption).to_have_text("same against n · only the first 10,000 rows")
    expect(page.locator("text.y").first).to_have_text("0")

    ask("values ('down', -9007199254740993), ('up', 9007199254740993), ('none', null)")
    expect(page.locator(".bars .figure")).to_have_text(
        ["-9,007,199,254,740,993", "9,007,199,254,740,993", "NULL"]
    )
    down, up = (bar.bounding_box() for bar in page.locator(".bars i").all())
    assert down["x"] + down["width"] == pytest.approx(up["x"], abs=1)

    times = "select timestamp '2027-01-01' + to_seconds({}) as ts, range - 1 from range(4)"
    ask(times.format("range"))
    expect(page.locator(".plot path")).to_be_visible()
    expect(page.locator("text.y")).to_have_text(["-1", "0", "1", "2"])
    ask(times.format("range // 2"))  # one column would hide another
    expect(page.locator(".plot circle")).to_have_count(4)

    for sql, reason in REASONS.items():
        ask(sql)
        expect(page.locator(".no-chart")).to_contain_text(reason)
