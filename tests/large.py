"""Stories whose values are large, and of real text: the standard library's source and its prose."""

import json
import sysconfig
from functools import cache
from pathlib import Path

from agents_devtools_collector.sql import catalog
from tests.support import T0, event, span

PROMPT_BYTES, RESULT_BYTES = 100_000, 500_000
URL = "https://api.openai.com/v1/chat/completions"


@cache
def _library():
    folder = Path(sysconfig.get_path("stdlib"))
    files = [folder / "pydoc_data" / "topics.py", *sorted(folder.glob("*.py"))[:60]]
    return "".join(one.read_text(encoding="utf-8") for one in files if one.exists())


def text(number, size, is_shared=False):
    """Texts that are not shared have no lines in common, so none is stored for another."""
    body = _library()[number * 5000 % (len(_library()) - size) :][:size]
    body = body if is_shared else body.replace("\n", f"{number}\n")
    return f"№{number} «naïve» 检查 🙂\n{body}"[:size] + f"\nend {number}"


def rows(number, size):
    """The same as a structure of many small values."""
    return [{"line": line} for line in text(number, size * 3 // 4).splitlines()]


def call(number, messages, reply):
    """A model call as it is seen on the wire."""
    both = {"spanId": f"call-{number}", "runId": f"call-{number}", "follows": ""}
    both |= {"name": "gpt-4o", "kind": "llm", "model": "gpt-4o"}
    reason = "tool_calls" if "tool_calls" in reply else "stop"
    body = {"choices": [{"index": 0, "message": reply, "finish_reason": reason}]}
    asked = {
        "api": "chat",
        "request": {"model": "gpt-4o", "messages": messages},
        "attributes": {"provider": "openai", "url": URL, "api": "chat"},
    }
    answered = {
        "status": "ok", "output": reply, "inputTokens": 25_000, "outputTokens": 9,
        "cachedTokens": 0, "attributes": {"finish_reason": reason},
        "reply": {"status": 200, "contentType": "application/json", "body": body},
    }  # fmt: skip
    yield event("span:start", number * 10) | {"payload": both | asked}
    yield event("span:end", number * 10 + 5) | {"payload": both | answered}


def said(role, content, **more):
    return {"role": role, "content": content} | more


def prompts(count, is_shared=False):
    """Many short runs, each with a file to review. Every other one shares most of its text."""
    for n in range(count):
        asked = said("user", text(n, PROMPT_BYTES, is_shared or n % 2))
        yield from call(n, [asked], said("assistant", f"Answer {n}."))


def results(count, is_shared=False):
    """One long run of a tool, of which the last twelve calls are a loop."""
    yield event("span:start", spanId="root", runId="run", kind="agent", input="Read it all.")
    for n in range(count):
        which = min(n, count - 12)
        is_text = is_shared or which % 10 != 9
        output = text(which, RESULT_BYTES, is_shared) if is_text else rows(which, RESULT_BYTES)
        yield span(f"s{n}", "root", n, name="read", kind="tool", input={"n": which}, output=output)
    yield span("root", took=count + 1, kind="agent", output="Done.")


def writes(count):
    """On the wire: a large system prompt, large arguments for a tool, and its large result."""
    for n in range(count):
        arguments = json.dumps({"content": text(n, PROMPT_BYTES)})
        function = {"name": "write", "arguments": arguments}
        asks = said("assistant", None, tool_calls=[{"id": f"call_{n:012}", "function": function}])
        history = [said("system", text(n + 1, PROMPT_BYTES)), said("user", f"Task {n}")]
        yield from call(2 * n, history, asks)
        history += asks, said("tool", text(n + 2, PROMPT_BYTES), tool_call_id=f"call_{n:012}")
        yield from call(2 * n + 1, history, said("assistant", text(n + 3, PROMPT_BYTES)))


def failures(count):
    """Many short runs by hand, with large arguments, attributes and errors."""
    for n in range(count):
        error = f"ValueError: {text(n, PROMPT_BYTES)}"
        common = {"run": f"run-{n}", "at": n * 10, "status": "error"}
        given = {"input": {"rows": rows(n, PROMPT_BYTES), "n": n}, "name": "build"}
        notes = {"log": text(n + 1, PROMPT_BYTES)}
        yield span("tool", "root", kind="tool", error=error, attributes=notes, **common, **given)
        yield span("root", kind="agent", took=5, error=f"It failed: {error}", **common, **given)


def streams(count):
    """Answers that only come as deltas, small or large, and state and events of the user's own."""
    for n in range(count):
        ids, answer = {"spanId": f"s{n}", "runId": f"run-{n}"}, text(n, PROMPT_BYTES)
        yield event("span:start", n * 10, kind="llm", **ids)
        yield event("span:delta", n * 10, reasoning=text(n + 1, PROMPT_BYTES), **ids)
        for start in range(0, len(answer), 5000):
            yield event("span:delta", n * 10, text=answer[start : start + 5000], **ids)
        yield event("span:end", n * 10 + 1, **ids)
        yield event("state:update", n * 10, runId=ids["runId"], snapshot=rows(n, PROMPT_BYTES))
        yield event("file:read", n * 10, content=text(n, RESULT_BYTES))
        lines = {str(key): one for key, one in enumerate(text(n, PROMPT_BYTES).splitlines())}
        yield event("file:indexed", n * 10, **lines, level="warn")


# With the count that the tests multiply.
STORIES = {prompts: 200, results: 300, writes: 200, failures: 200, streams: 200}


def reads(rows_of):
    """Every named query, with parameters as the page would give them for the last run."""
    [[run, conversation, instance, started]] = rows_of(
        "select run_id, conversation_id, instance, started_at from runs "
        "order by first_seq desc limit 1"
    )
    seqs = [
        one for [one] in rows_of(f"select first_seq from spans where run_id = '{run}' order by 1")
    ]
    [[last]] = rows_of("select max(seq) from events")
    common = {
        "run": run, "runs": [run], "conversation": conversation, "seqs": seqs[:300], "since": 0,
        "after": 0, "until": last, "limit": 100, "skip": 0, "skip_cards": 0, "cards": 5,
        "longest": 300, "block": 1000, "size": 2000, "lanes": [instance], "ids": [], "ms": T0,
        "from": T0, "to": T0 + 10**6, "now": T0, "pixel_us": 10**6, "shortest": 0, "senders": [],
        "started": started, "by_instance": False, "seq": seqs[-1], "kind": "run", "id": run,
        "findings": "[]",
    }  # fmt: skip
    for name in sorted(
        catalog.sql_files("queries/*.sql").keys() - {"export_lines", "session_texts"}
    ):
        yield (
            name,
            common | {"instance": instance} | ({"seqs": seqs[:2]} if "images" in name else {}),
        )
    for name in ("runs", "run_outlines", "stream_rows", "stream_counts"):
        yield name, common | {"run": None, "search": "Import WARNINGS"}
    yield "shown_events", common | {"run": None, "view": "runs", "search": "import warnings"}
    yield "comparable_runs", common | {"prompt": text(0, PROMPT_BYTES)[:20_000]}
    yield "state_changes", common | {"instance": instance, "seq": last - 2}
    yield "event", {"seq": last}
    yield "session_texts", {"runs": 200, "characters": 100_000}
    yield (
        "export_whole",
        {"shown": ",".join(map(str, seqs)), "turn_types": [], "instance_types": []},
    )
    yield "tail", common | {"whole": True}
    for name in ("runs", "problems", "run_spans"):
        yield name, common | {"at": last // 2}
