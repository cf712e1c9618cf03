"""A list of parts as a tree that follows its shared blobs.

Two calls of a conversation share nearly all of their nodes, so each is read and summed only once.
"""

from collections.abc import Iterable, Iterator
from sys import getsizeof

from msgspec import Struct

from agents_devtools_collector.analysis.context.parts import (
    Content,
    Part,
    contents_of,
    part_of,
    tools_in,
)
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.references import WHOLE_TOKEN
from agents_devtools_protocol.lenient_json import raw_items, raw_members

_MOST_REMEMBERED = 100_000
_REMEMBERED_BYTES = 48_000_000


class Node(Struct, frozen=True, gc=False):
    children: "tuple[Node | Part, ...]"
    digest: int
    checksum: int  # the sum of its parts' digests, however they are grouped
    moment: int  # the same, each times its place, so that their order counts
    tokens: float
    count: int  # of parts
    height: int


def node_of(children: Iterable[Node | Part]) -> Node:
    children = tuple(children)
    checksum = moment = count = height = 0
    tokens = 0.0
    for child in children:
        if isinstance(child, Node):
            moment += child.moment + count * child.checksum
            checksum, count = checksum + child.checksum, count + child.count
            height = max(height, child.height)
        else:
            moment += count * child.digest
            checksum, count = checksum + child.digest, count + 1
        tokens += child.tokens
    digest = hash(tuple([child.digest for child in children]))
    return Node(children, digest, checksum, moment, tokens, count, height + 1)


EMPTY = node_of(())


def parts_in(tree: Node | Part, backwards: bool = False) -> Iterator[Part]:
    waiting = [tree]
    while waiting:
        if isinstance(one := waiting.pop(), Node):
            waiting += one.children if backwards else reversed(one.children)
        else:
            yield one


def part_at(tree: Node | Part, place: int) -> Part | None:
    if isinstance(tree, Part):
        return tree
    for child in tree.children:
        if place < (count := child.count if isinstance(child, Node) else 1):
            return part_at(child, place)
        place -= count
    return None


def names_in(history: Node) -> dict[str, str]:
    """The tool that each id of a call stands for, since a result gives only the id."""
    said = (part.said for part in parts_in(history) if part.said)
    return {call.id: call.name for one in said for call in one.calls if call.id}


def split_off_system(tree: Node) -> tuple[Node, Node]:
    """The instructions at its start, and the rest."""
    system: list[Part] = []
    rest: list[Node | Part] = [tree]
    while rest and (first := next(parts_in(rest[0]), None)) and first.kind == "system":
        if isinstance(rest[0], Node):
            rest[:1] = rest[0].children
        else:
            system.append(first)
            del rest[0]
    return node_of(system), node_of(rest)


class Trees:
    """Reads the text of blobs, in which a token may stand for any large value."""

    def __init__(self, expander: Expander) -> None:
        self.expander = expander
        self._known: dict[tuple[bytes, bool, bool], Node] = {}
        self._read: dict[tuple[bytes, bool], list[Content]] = {}
        self._bytes = 0

    def members(self, value: bytes) -> dict[str, bytes]:
        """Empty unless it is an object."""
        text = self.expander.opened(value)
        members = raw_members(text) if text.startswith(b"{") else {}
        return {name: bytes(one) for name, one in members.items()}

    def tree(self, value: bytes, of_tools: bool = False, is_item: bool = False) -> Node:
        if (node := self._known.get((value, of_tools, is_item))) is None:
            if len(self._known) > _MOST_REMEMBERED:
                self._known = {}
            text = b"" if is_item else self.expander.opened(value)
            read = self._list(text, of_tools) if text[:1] == b"[" else self._item(value, of_tools)
            node = self._known[value, of_tools, is_item] = node_of(read)
        return node

    def text_of(self, part: Part) -> str:
        return self._contents(part.item, part.kind == "tools")[part.place].text

    def _list(self, text: bytes, of_tools: bool) -> Iterator[Node | Part]:
        for item in map(bytes, raw_items(text)):
            if not (item.startswith(b'"$*') and WHOLE_TOKEN(item)):
                yield from self.tree(item, of_tools, True).children
            elif (node := self.tree(item, of_tools)).count:
                yield node

    def _item(self, item: bytes, of_tools: bool) -> Iterator[Part]:
        for place, content in enumerate(self._contents(item, of_tools)):
            yield part_of(content, item, place)

    def _contents(self, item: bytes, of_tools: bool) -> list[Content]:
        """A system prompt is wanted several times, and so is any text that differs."""
        if (contents := self._read.get((item, of_tools))) is None:
            if self._bytes > _REMEMBERED_BYTES:
                self._read, self._bytes = {}, 0
            contents = (tools_in if of_tools else contents_of)(self.expander.built(item))
            self._read[item, of_tools] = contents
            self._bytes += sum(getsizeof(one.text) + 200 for one in contents)
        return contents
