"""Each message of a call's input leads back to the items of the request that it was made from."""

import pytest

from agents_devtools_collector.index.queries import read_rows
from tests.support import event

SAID = {"role": "user", "content": "Tide?" * 500}
CALL = {"type": "function_call", "call_id": "c_1", "id": "c_1", "name": "tide", "arguments": "{}"}
RESULT = {"call_id": "c_1", "output": "6 m", "result": "6 m"}
# For each message of the input, the places in the request.
CASES = [
    ("chat", {"messages": [{"role": "system", "content": "Hi"}, None, SAID]},
     [[["messages", 0]], [["messages", 2]]]),
    ("responses",
     {"instructions": "Hi", "input": [
         SAID, {"type": "reasoning"}, CALL, RESULT | {"type": "function_call_output"},
     ]},
     [[["instructions"]], [["input", 0]], [["input", 1], ["input", 2]], [["input", 3]]]),
    ("responses", {"input": "Tide?"}, [[["input"]]]),
    ("interactions", {"input": [{"type": "thought"}, CALL, RESULT | {"type": "function_result"}]},
     [[["input", 0], ["input", 1]], [["input", 2]]]),
    ("gemini",
     {"systemInstruction": {"parts": [{"text": "Hi"}]}, "contents": [{"parts": [{"text": "A"}]}]},
     [[["systemInstruction"]], [["contents", 0]]]),
    ("bedrock", {"messages": [{"role": "user", "content": [{"toolResult": {}}, {"text": "A"}]}]},
     [[["messages", 0]], [["messages", 0]]]),
    ("ollama", {"system": "Hi", "prompt": "Tide?"}, [[["system"]], [["prompt"]]]),
]  # fmt: skip


@pytest.mark.parametrize(("api", "request_", "expected"), CASES)
def test_each_part_has_its_place(load, api, request_, expected):
    fields = {"spanId": "s", "runId": "r", "kind": "llm", "attributes": {"api": api}}
    index = load([event("span:start", api=api, request=request_, **fields)]).index
    found = []
    for position in range(1, len(expected) + 1):
        [row] = read_rows(index, "previous_call", {"seq": 1, "position": position})
        found += row["answer"]["places"].values()
    assert found == expected
