"""A hand-written loop with no spans, which is replayed. Takes URL SCENARIO QUESTION [--fixed]."""

import json
import sys
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from agents_devtools import devtools

observability = devtools(agent="ShopAssistant", name=sys.argv[2])

ORDERS = {1042: "Order 1042 was delivered on Monday."}
TOOLS = [{"type": "function", "function": {"name": "track", "description": "Where an order is."}}]


def track(order_id: str) -> str:
    key: Any = int(order_id) if "--fixed" in sys.argv else order_id  # the bug: text, not a number
    return ORDERS.get(key, f"Error: no order {order_id}")


def ask_model(messages: list[Any]) -> Any:
    body = json.dumps({"model": "scripted", "messages": messages, "tools": TOOLS}).encode()
    request = Request(f"{sys.argv[1]}/chat/completions", body, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
        return json.load(reply)["choices"][0]["message"]


if __name__ == "__main__":
    history: list[Any] = [{"role": "user", "content": sys.argv[3]}]
    while calls := (message := ask_model(history)).get("tool_calls"):
        history.append(message)
        for call in calls:
            result = track(**json.loads(call["function"]["arguments"]))
            history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    print(message["content"])
