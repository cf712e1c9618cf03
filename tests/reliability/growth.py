"""Check that cost is linear: `python -m tests.reliability.growth`.

Each input goes from its bytes into `runs`, at a large size and at ten times that.
"""

import base64
import io
import json
import random
import sys
import time

from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import run_query
from agents_devtools_collector.redaction.redactor import Redactor
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.sources.ingest import read_batch
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import encode_lines, numbered
from tests.support import event, span

MOST_TIMES_AS_SLOW = 20  # linear is 10, and quadratic 100


def lines(*values, **options):
    return "".join(json.dumps(one, **options) + "\n" for one in values).encode()


def prompt(text):
    return span("a", kind="llm", input=[{"role": "user", "content": text}])


def image(size):
    return base64.b64encode(random.Random(1).randbytes(size)).decode()


def otlp(attributes):
    pairs = [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()]
    one = {"traceId": "ab" * 16, "spanId": "cd" * 8, "endTimeUnixNano": 10**18, "attributes": pairs}
    return lines({"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]})


def sse(*frames):
    frames = ({"type": "RUN_STARTED", "threadId": "t", "runId": "r"}, *frames)
    return b"".join(b"data: %b\n" % lines(frame) for frame in frames)


def chunk(text):
    return {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": text}


INPUTS = {
    "a long prompt": lambda n: lines(prompt("why did sales fall " * 30_000 * n)),
    "an image": lambda n: lines(prompt("data:image/png;base64," + image(400_000 * n))),
    "text that looks secret": lambda n: lines(prompt("token: sk- a://b key=" * 10_000 * n)),
    "many secrets": lambda n: lines(prompt('password="hunter2" ' * 10_000 * n)),
    "many fields": lambda n: lines(event("x", **{f"key{k}": k for k in range(20_000 * n)})),
    "lone surrogates": lambda n: lines(event("x", items=["\ud83d"] * 10_000 * n)),
    "a pretty-printed array": lambda n: lines([event("x", k) for k in range(2000 * n)], indent=2),
    "an array on one line": lambda n: lines([event("x", k) for k in range(2000 * n)]),
    "broken lines": lambda n: lines(event("x")) + b'{"type": "x", "payload": [\n' * 1000 * n,
    "a wide run": lambda n: lines(span("0"), *(span(f"s{k}", "0") for k in range(2000 * n))),
    "a deep run": lambda n: (
        lines(*(span(f"s{k}", f"s{k + 1}") for k in range(150 * n)))
        + lines(span("leaf", "s0", inputTokens=1))
    ),
    "many OTLP messages": lambda n: otlp(
        {"openinference.span.kind": "LLM"}
        | {f"llm.input_messages.{k}.message.content": "hello" for k in range(2000 * n)}
    ),
    "one long SSE frame": lambda n: sse(chunk("word " * 100_000 * n)),
    "many SSE frames": lambda n: sse(*[chunk("word ")] * 2000 * n),
}


def seconds(engine, content):
    index = Index(engine)
    started = time.process_time()
    if content.count(b"\n") == 1 and content.startswith(b'{"type"'):
        Redactor().clean(encode_lines(read_batch(b'{"v":1,"events":[%b]}' % content).envelopes))
    for blob in numbered(
        read_file(io.BytesIO(content), "input", Skipped()), Packer(index.blobs, Redactor())
    ):
        index.load(blob.lines)
    run_query(index, "select count(*) from runs")
    took = time.process_time() - started
    index.close()
    return took


if __name__ == "__main__":
    engine = Engine()
    seconds(engine, INPUTS["a deep run"](1))
    fixed = seconds(engine, lines(span("a")))
    worst = 0
    for name, make in INPUTS.items():
        small, large = (seconds(engine, make(times)) for times in (1, 10))
        # The cost of planning is taken off, so that it cannot hide the growth.
        ratio = (large - fixed) / max(small - fixed, fixed / 4)
        worst = max(worst, ratio)
        print(f"{name:<26} {small:6.2f} s {large:6.2f} s {ratio:5.1f} times", flush=True)
    engine.close()
    sys.exit(worst > MOST_TIMES_AS_SLOW)
