"""What the JavaScript client sends to `/wire`, also when it is repeated, cut or malformed."""

import json
import uuid

import pytest

URL = "https://api.openai.com/v1/chat/completions"
AT = 1_798_000_000_000
REQUEST = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]})
REPLY = json.dumps(
    {
        "choices": [{"message": {"role": "assistant", "content": "Hé"}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 5, "completion_tokens": 2},
    },
    ensure_ascii=False,
).encode()


class Sender:
    def __init__(self, collector):
        self.collector, self.id = collector, uuid.uuid4().hex

    def entry(self, kind, at=0, /, **payload):
        payload = {"id": self.id} | payload
        event = {"type": kind, "agent": "A", "name": self.id, "payload": payload}
        return {"channel": "agents:lifecycle", "event": event | {"timestamp": AT + at}}

    def call(self):
        middle = REPLY.index("é".encode()) + 1
        return [
            self.entry("wire:request", method="POST", url=URL, text=REQUEST),
            self.entry("wire:response", status=200, contentType="application/json"),
            *(
                self.entry("wire:chunks", offset=start, size=end, chunks=[[AT, text]])
                for start, end in ((0, middle), (middle, len(REPLY)))
                for text in [REPLY[start:end].decode("latin-1")]
            ),
            self.entry("wire:end", 9, size=len(REPLY), isWhole=True, url=URL, runId=self.id),
        ]

    def post(self, entries, first=0):
        batch = {"v": 1, "sender": self.id, "first": first, "events": entries}
        assert self.collector.request("POST", "/wire", batch)[0] == 204

    def rows(self, columns, view="spans"):
        return self.collector.rows(f"select {columns} from {view} where instance = 'A/{self.id}'")


@pytest.fixture
def sender(shared_collector):
    return Sender(shared_collector)


def test_a_repeated_batch_is_read_once_and_no_bytes_are_stored(sender):
    entries = sender.call()
    sender.post(entries[:3])
    sender.post(entries)
    sender.post(entries)
    assert sender.rows("status, input_tokens, output ->> 'content'") == [["ok", 5, "Hé"]]
    assert sorted(sender.rows("type", "events")) == [["span:end"], ["span:start"]]


@pytest.mark.parametrize("dropped", range(4))
def test_a_call_that_lacks_a_part_is_unknown(sender, dropped):
    entries = sender.call()
    del entries[dropped]
    sender.post(entries)
    assert sender.rows("status, input_tokens, error") == [
        ["unknown", None, "A part of this call did not reach the collector"]
    ]


def test_a_tool_that_stands_still_is_found_stuck(sender):
    tool = {"spanId": sender.id, "runId": sender.id, "kind": "tool", "name": "search"}
    ticks = [sender.entry("wire:tick", second * 1000) for second in range(1, 62)]
    sender.post([sender.entry("span:start", **tool), *ticks])
    assert sender.rows("rule", "findings") == [["stuck-run"]]
    assert sender.rows("count(*)", "events") == [[3]]


def test_a_call_that_is_also_exported_by_opentelemetry_counts_once(sender):
    trace, (root, inner, other) = sender.id, (f"{n}{sender.id[:15]}" for n in range(3))
    entries = sender.call()
    entries[0]["event"]["payload"]["span"] = {"otelSpanId": inner}
    sender.post(entries)
    for span_id, parent, operation in (
        (inner, root, "chat"),
        (other, root, "embeddings"),
        (root, "", "invoke_agent"),
    ):
        values = {
            "operation.name": {"stringValue": operation},
            "usage.input_tokens": {"intValue": 5},
        }
        span = {"traceId": trace, "spanId": span_id, "parentSpanId": parent, "name": operation}
        span |= dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano"), AT * 10**6)
        span["attributes"] = [{"key": f"gen_ai.{key}", "value": one} for key, one in values.items()]
        export = {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
        headers = {"Content-Type": "application/json"}
        assert sender.collector.request("POST", "/v1/traces", export, headers)[0] == 200
    counted = f"select span_id from spans where run_id = '{trace}' and input_tokens is not null"
    assert set(sender.collector.column(counted)) == {sender.id, other}


def test_bad_input_is_refused_and_counted(collector):
    sender = Sender(collector)
    status, reply = collector.request("POST", "/wire", {"v": 1, "events": []})
    assert (status, reply) == (400, {"error": "The batch lacks its `sender` or `first`."})
    sender.post([sender.entry("wire:request", method="POST", url=URL, bytes="☔"), *sender.call()])
    assert sender.rows("status") == [["ok"]]
    assert "a malformed wire:request" in json.dumps(collector.rows("from losses"))
