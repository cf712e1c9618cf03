"""The assistant's tools."""

from typing import Annotated, Any

from msgspec import Meta, to_builtins

from agents_devtools_demo.memory import Memory
from agents_devtools_demo.retrieval import Library
from agents_devtools_demo.tools.calculator import compute
from agents_devtools_demo.tools.shop import Shop
from agents_devtools_demo.tools.toolbox import Arguments, Tool
from agents_devtools_demo.turn import Turn

Names = Annotated[list[str], Meta(min_length=1)]


class Calculate(Arguments):
    """Work out arithmetic with + - * / and brackets."""

    expression: Annotated[str, Meta(max_length=200)]


class Todo(Arguments):
    """Add items to your to-do list, or mark them as done."""

    add: tuple[str, ...] = ()
    done: tuple[str, ...] = ()


class Sql(Arguments):
    """Read the shop's SQLite database: products(id, name, price, stock),
    sales(region, quarter, product_id, units), orders(id, product_id, status, paid)."""

    query: str


class Search(Arguments):
    """Search the shop's policies, operations notes and buying guides, in English or Chinese."""

    query: str


class Recommend(Arguments):
    """Show a card of products, by id. Cite the ids of passages that you found for this question."""

    title: str
    reason: str
    products: Names
    citations: Names


class Remember(Arguments):
    """Keep a fact about the user for later conversations."""

    fact: str


class Refund(Arguments):
    """Refund an order in full. A person has to approve it."""

    order_id: int


def shop_tools(shop: Shop, library: Library, memory: Memory) -> dict[str, Tool]:
    async def calculate(given: Calculate, turn: Turn) -> dict[str, Any]:
        return {"value": compute(given.expression)}

    async def todo(given: Todo, turn: Turn) -> dict[str, Any]:
        if unknown := [item for item in given.done if item not in [*turn.todos, *given.add]]:
            raise LookupError(f"Not on the list: {', '.join(unknown)}.")
        turn.todos |= dict.fromkeys(given.add, False) | dict.fromkeys(given.done, True)
        return {"todos": turn.todos}

    async def sql(given: Sql, turn: Turn) -> dict[str, Any]:
        return {"rows": await shop.read(given.query)}

    async def search(given: Search, turn: Turn) -> dict[str, Any]:
        passages = library.search(given.query)
        turn.evidence |= {passage.id: passage for passage in passages}
        return {"passages": to_builtins(passages)}

    async def recommend(given: Recommend, turn: Turn) -> dict[str, Any]:
        if invented := [cited for cited in given.citations if cited not in turn.evidence]:
            raise LookupError(f"Not retrieved in this turn: {', '.join(invented)}. Search first.")
        items = [await shop.product(product) for product in given.products]
        return {"card": {"title": given.title, "reason": given.reason, "items": items}}

    async def remember(given: Remember, turn: Turn) -> dict[str, Any]:
        memory.learn(turn.conversation.user, given.fact)
        return {"remembered": given.fact}

    async def refund(given: Refund, turn: Turn) -> dict[str, Any]:
        return {"refunded": shop.refund(given.order_id)}

    return {
        "calculate": Tool(Calculate, calculate),
        "todo": Tool(Todo, todo),
        "sql": Tool(Sql, sql),
        "search": Tool(Search, search),
        "recommend": Tool(Recommend, recommend),
        "remember": Tool(Remember, remember),
        "refund": Tool(Refund, refund, needs_approval=True),
    }
