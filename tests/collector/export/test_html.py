import re

import pytest

from agents_devtools_collector.base.errors import InputError
from tests.support import cli, span, write_recording


@pytest.fixture(scope="module")
def report(troubled, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    done = cli("export", troubled, "-o", path)
    assert done.returncode == 0, done.stderr
    return path


def test_a_report_has_every_section_and_users_text_stays_text(report):
    page = report.read_text()
    sections = re.findall(r'<section id="(\w+)">', page)
    assert sections == ["findings", "runs", "recovery", "schedules", "connections"]
    assert "&lt;script&gt;x&lt;/script&gt;" in page
    assert str(2**70) in page
    assert not re.search(r'<script|<b>|<link|src=|url\(|href="[^#]', page)


def test_a_report_reads_back_as_the_same_events(report, troubled, load):
    assert load(report).rows("from events") == load(troubled).rows("from events")


def test_a_cut_report_says_so_and_another_page_is_refused(report, load):
    whole = report.read_bytes()
    cut = load(whole[: whole.rindex(b"</template>") - 9].rstrip(b"=")[:-8] + b"\n")
    assert "cut short" in cut.skipped.lines[-1]["cause"]
    with pytest.raises(InputError, match="not one of our reports"):
        load(b"<!DOCTYPE html>\n<p>Hello</p>\n")


@pytest.mark.slow
def test_no_content_leaves_the_story_without_the_words(troubled, tmp_path, load):
    path = tmp_path / "report.html"
    assert cli("export", troubled, "--no-content", "-o", path).returncode == 0
    lines = cli("export", troubled, "--no-content", "-o", "-").stdout
    assert "PRIVATE" not in path.read_text() + lines + cli("export", path, "-o", "-").stdout
    story = (
        "select name, kind, status, error is null, duration_ms, input_tokens from spans "
        "order by first_seq"
    )
    assert load(lines.encode()).rows(story) == load(troubled).rows(story)


def test_no_content_keeps_a_cost_that_is_more_than_tokens_unknown(tmp_path, load):
    billed = {"api": "chat", "other_usage": ["hologram_tokens"]}
    call = span("a", kind="llm", model="gpt-4o", inputTokens=9, outputTokens=1, attributes=billed)
    path = write_recording(tmp_path / "s.ndjson", [call])
    lines = cli("export", path, "--no-content", "-o", "-").stdout
    assert load(lines.encode()).column("select cost_usd from spans") == [None]


def test_the_report_of_a_damaged_file_says_so(troubled, tmp_path):
    damaged = tmp_path / "damaged.ndjson"
    damaged.write_bytes(troubled.read_bytes()[:-40])
    cli("export", damaged, "-o", tmp_path / "report.html")
    assert "(unreadable lines)" in (tmp_path / "report.html").read_text()
