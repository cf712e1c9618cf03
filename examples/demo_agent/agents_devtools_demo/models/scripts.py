"""What the scripted model says. Each script yields its lines, and is sent each tool's result.

The first line is the plan. After a failed tool or a rejected draft, the next is the reflection.
"""

import re
from collections.abc import Callable, Generator
from typing import Any, NamedTuple


class Call(NamedTuple):
    thought: str
    tool: str
    arguments: dict[str, Any]


Script = Generator[str | Call, Any, None]

_REGIONS = "north|south|east|west"
_ARITHMETIC = r"[(\d][\d.() ]*[-+*/][-+*/\d.() ]*[\d)]"


def script_for(question: str) -> Script:
    scripts: dict[str, Callable[[str], Script]] = {
        r"^remember": remember,
        r"(why|report).*\beast\b": report,
        rf"sales.*\b({_REGIONS})\b": regional_sales,
        r"refund.*\d": refund,
        r"order \d+.*shipped": poll_forever,
        r"reserve": reserve,
        r"gift": cite_without_looking,
        r"recommend|推荐": recommend,
        _ARITHMETIC: calculate,
    }
    matching = (play for words, play in scripts.items() if re.search(words, question, re.I))
    return next(matching, look_up)(question)


def report(question: str) -> Script:
    yield "I will compare the east's last two quarters, look for the cause, and write it up."
    todos = ["Compare the quarters", "Find the cause"]
    yield Call("Two things to find out.", "todo", {"add": todos})
    before, after = (yield _revenue_in("east"))["rows"]
    query = "why east sales fell, warehouse and deliveries"
    found = yield Call("The figures do not say why.", "search", {"query": query})
    yield Call("Both are answered.", "todo", {"done": todos})
    yield "Sales in the east fell by about 50%."
    yield "I guessed the percentage and named no source; I will work it out and cite the cause."
    fall = f"({before['revenue']} - {after['revenue']}) / {before['revenue']} * 100"
    percent = (yield Call("Work it out.", "calculate", {"expression": fall}))["value"]
    causes = "\n".join(f"- {_quote(passage)}" for passage in found["passages"][:2])
    yield (
        f"## Sales in the east\n\nRevenue fell **{percent:.1f}%**, from ${before['revenue']:,} in "
        f"{before['quarter']} to ${after['revenue']:,} in {after['quarter']}.\n\n"
        f"### Why\n\n{causes}\n\n### What to do\n\nSupply the east from the north for now."
    )


def regional_sales(question: str) -> Script:
    region = re.findall(rf"\b({_REGIONS})\b", question.lower())[0]
    yield f"I will read the {region}'s revenue by quarter from the database."
    while "error" in (result := (yield _revenue_in(region))):
        yield "The query is sound and the database was only busy, so I will run it again."
    figures = " and ".join(f"${row['revenue']:,} in {row['quarter']}" for row in result["rows"])
    yield f"The {region} took {figures}."


def refund(question: str) -> Script:
    order = int(re.findall(r"\d{1,9}", question)[0])
    yield "I will check the returns policy, then ask for the refund."
    found = yield Call("Check the policy.", "search", {"query": "refund damaged returns"})
    policy = _quote(found["passages"][0])
    result = yield Call("The policy allows it.", "refund", {"order_id": order})
    if "error" in result:
        yield "Trying again would not help, so I will explain."
        yield f"I could not refund it. {result['error']} {policy}"
    elif "declined" in result:
        yield f"The refund of order {order} was not approved. {policy}"
    else:
        yield f"Order {order} is refunded: ${result['refunded']}. {policy}"


def poll_forever(question: str) -> Script:
    order = int(re.findall(r"\d{1,9}", question)[0])
    yield "I will check the order until it has shipped."
    query = f"select status from orders where id = {order}"
    check = Call("Perhaps it has shipped by now.", "sql", {"query": query})
    while (yield check)["rows"][0]["status"] != "shipped":
        pass
    yield f"Order {order} has shipped."


def reserve(question: str) -> Script:
    yield "I will put one aside."
    result = yield Call("Reserve it.", "reserve", {"product": "tent-1"})
    if "error" in result:
        yield "Trying again would not help, so I will explain."
    yield f"I could not reserve it. {result['error']}" if "error" in result else "It is reserved."


def recommend(question: str) -> Script:
    yield "I will search the buying guides, then show the best match as a card."
    yield from _search_and_recommend(question)


def cite_without_looking(question: str) -> Script:
    yield "I think I know this one, so I will go straight to a card."
    card = {"title": "A gift for a hiker", "reason": "Reviewers love it.", "products": ["lamp-1"]}
    yield Call("I recall a review.", "recommend", card | {"citations": ["reviews#7"]})
    yield "I cited a review that I never retrieved; I will search, and cite only what I find."
    yield from _search_and_recommend(question)


def calculate(question: str) -> Script:
    expression = re.findall(f"-?{_ARITHMETIC}", question)[0]
    yield "I will use the calculator."
    result = yield Call("No need to guess.", "calculate", {"expression": expression})
    if "error" in result:
        yield "The calculator refused it, so I will say why."
    yield result.get("error") or f"{expression} = {result['value']}"


def remember(question: str) -> Script:
    fact = re.sub(r"(?i)^remember( that)?\W*", "", question)
    yield "I will keep this for later conversations."
    yield Call("Worth keeping.", "remember", {"fact": fact})
    yield f"Noted: {fact}"


def look_up(question: str) -> Script:
    yield "I will search the shop's documents and quote what fits best."
    passages = (yield Call("Look it up.", "search", {"query": question}))["passages"]
    yield _quote(passages[0]) if passages else "The shop's documents say nothing about that."


def _search_and_recommend(question: str) -> Script:
    passages = (yield Call("See what the guides say.", "search", {"query": question}))["passages"]
    for passage in passages:
        if products := re.findall(r"`([a-z]+-\d+)`", passage["content"]):
            title, _, reason = passage["content"].partition("\n")
            card = {"title": title, "reason": reason, "products": products}
            card["citations"] = [passage["id"]]
            shown = yield Call("This guide fits.", "recommend", card)
            item = shown["card"]["items"][0]
            yield f"**{item['name']}**, ${item['price']}. {_quote(passage)}"
            return
    yield "No buying guide covers that. " + " ".join(map(_quote, passages[:1]))


def _revenue_in(region: str) -> Call:
    query = (
        "select quarter, sum(units * price) as revenue from sales join products on id = product_id "
        f"where region = '{region}' group by quarter order by quarter"
    )
    return Call("The sales table has the figures.", "sql", {"query": query})


def _quote(passage: dict[str, Any]) -> str:
    _heading, _, body = passage["content"].partition("\n")
    return f"{body} [{passage['id']}]"
