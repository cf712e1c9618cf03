"""Track AG-UI's state and activities, which arrive as a snapshot followed by JSON patches."""

import copy
from typing import Any

import jsonpatch
import jsonpointer
from msgspec import Raw

from agents_devtools_protocol import limits
from agents_devtools_protocol.values import as_text

_PATCH_ERRORS = (
    jsonpatch.JsonPatchException,
    jsonpointer.JsonPointerException,
    TypeError,
    LookupError,
    AttributeError,
    RecursionError,
)
_FIRST_ALLOWANCE = 8 * limits.MIB
_ALLOWANCE_PER_PATCH = 4096


class Document:
    """A patched value. If it `is_assumed`, no snapshot gave it, so a failed patch is no fault."""

    def __init__(self, value: Any, is_assumed: bool = False) -> None:
        self._value = value
        self._is_assumed = is_assumed
        self._is_known = True
        self._copied = 0

    def patch(self, steps: Any) -> bool:
        """Return False if the patch is at fault. After any failure, the value stays unknown."""
        try:
            for step in steps if self._is_known else ():
                # Later steps may change what this one adds, so copy it: we record the original.
                self._value = jsonpatch.apply_patch(
                    self._value, [copy.deepcopy(step)], in_place=True
                )
                if step["op"] == "copy" and self._is_too_large(step["path"]):
                    self._forget()
                    break
        except _PATCH_ERRORS:
            self._forget()
            return self._is_assumed
        return True

    def encoded(self) -> Raw | None:
        try:
            return Raw(as_text([self._value])[1:-1].encode()) if self._is_known else None
        except RecursionError:  # patches can nest without end
            self._forget()
            return None

    def _is_too_large(self, path: str) -> bool:
        """Each `copy` can double the size. Measure the whole value only after many bytes."""
        added = jsonpointer.resolve_pointer(self._value, path)
        if isinstance(added, jsonpointer.EndOfList):
            added = added.list_[-1]
        self._copied += len(as_text(added))
        if self._copied <= limits.EVENT_BYTES:
            return False
        self._copied = 0
        return len(as_text(self._value)) > limits.EVENT_BYTES

    def _forget(self) -> None:
        self._value, self._is_known = None, False


class Documents:
    """The state and activities of one stream, which outlive its runs."""

    def __init__(self, state: Any) -> None:
        self.state = Document({}, is_assumed=True) if state is None else Document(state)
        self.activities: dict[str, Document] = {}
        self._allowance = _FIRST_ALLOWANCE

    def may_write(self) -> bool:
        """Call once per patch. Writing a growing value after every patch would be quadratic."""
        self._allowance += _ALLOWANCE_PER_PATCH
        return self._allowance > 0

    def write(self, document: Document) -> Raw | None:
        encoded = document.encoded()
        self._allowance -= len(encoded or b"")
        return encoded
