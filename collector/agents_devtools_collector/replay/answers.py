"""Build the answers that are sent in place of a provider's reply."""

import math
import re
from http import HTTPStatus
from typing import NamedTuple

from msgspec import json

from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.sources.replies import chunks_of
from agents_devtools_protocol.values import Object, as_text
from agents_devtools_protocol.wire.attempts import INJECTED

_TIMED_OUT = re.compile(r"(?i)timed? ?out").search
_NO_RETRY = {"x-should-retry": "false", "retry-after-ms": "1"}
# Maps a status to its error name at OpenAI, Anthropic, Google and Amazon.
_ERRORS = {
    400: ("invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT", "Validation"),
    401: ("invalid_api_key", "authentication_error", "UNAUTHENTICATED", "UnrecognizedClient"),
    403: ("permission_denied", "permission_error", "PERMISSION_DENIED", "AccessDenied"),
    404: ("model_not_found", "not_found_error", "NOT_FOUND", "ResourceNotFound"),
    408: ("timeout", "timeout_error", "DEADLINE_EXCEEDED", "ModelTimeout"),
    413: ("request_too_large", "request_too_large", "INVALID_ARGUMENT", "Validation"),
    429: ("rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED", "Throttling"),
    500: ("server_error", "api_error", "INTERNAL", "InternalServer"),
    503: ("server_error", "api_error", "UNAVAILABLE", "ServiceUnavailable"),
    504: ("server_error", "timeout_error", "DEADLINE_EXCEEDED", "ModelTimeout"),
    529: ("server_error", "overloaded_error", "UNAVAILABLE", "ServiceUnavailable"),
}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Answer(NamedTuple):
    status: int  # 0 for no response at all
    headers: dict[str, str]
    chunks: list[bytes]
    breaks_after: float | None = None  # seconds of silence before the connection is dropped


def recorded_answer(call: Recorded, reply: Object, is_whole: bool) -> Answer:
    """Rebuild a reply. If the caller had given up, stall for as long again, plus a second."""
    status = reply["status"] if reply.get("status") in range(200, 600) else 0
    headers = {"Content-Type": re.sub(r"[^ -~]", "", as_text(reply.get("contentType")))}
    if status >= 300:
        headers |= _NO_RETRY
        if call.attributes.get("provider") == "aws":  # the recording lacks this header
            named = re.search(r"\b[A-Z][a-zA-Z]+Exception\b", call.error)
            headers["x-amzn-ErrorType"] = named[0] if named else f"{_words_for(status)[3]}Exception"
    breaks_after: float | None = None
    if call.status == "cancelled" or (call.status == "error" and _TIMED_OUT(call.error)):
        breaks_after = call.seconds + 1
    elif call.status in ("error", "running") or not status:
        breaks_after = 0
    return Answer(status, headers, chunks_of(reply), None if is_whole else breaks_after)


def refusal(api: str, url: str, status: int, text: str, may_retry: bool = False) -> Answer:
    """Build an error in the form that the provider's own client expects."""
    openai, anthropic, google, amazon = _words_for(status)
    headers = {"Content-Type": "application/json"} | ({} if may_retry else _NO_RETRY)
    body: Object
    if api == "bedrock" or re.search("/model/.+/invoke", url):
        body, headers["x-amzn-ErrorType"] = {"message": text}, f"{amazon}Exception"
    elif api == "anthropic":
        body = {"type": "error", "error": {"type": anthropic, "message": text}}
    elif api in ("gemini", "interactions"):
        body = {"error": {"code": status, "message": text, "status": google}}
    elif api == "ollama":
        body = {"error": text}
    else:
        kind = "requests" if status == 429 else _words_for(status // 100 * 100)[0]
        body = {"error": {"message": text, "type": kind, "param": None, "code": openai}}
    return Answer(status, headers, [json.encode(body)])


def injected(api: str, url: str, status: int) -> Answer:
    phrase = _PHRASES.get(status, "Overloaded" if status == 529 else "Error")
    return refusal(api, url, status, phrase + INJECTED, may_retry=True)


def first_half(answer: Answer, fault: str) -> Answer:
    """Send half of the answer, then stall or disconnect, as `fault` (`stall` or `cut`) says."""
    chunks = answer.chunks[: len(answer.chunks) // 2]
    chunks = chunks or [one[: len(one) // 2] for one in answer.chunks]
    return answer._replace(chunks=chunks, breaks_after=math.inf if fault == "stall" else 0)


def _words_for(status: int) -> tuple[str, str, str, str]:
    return _ERRORS.get(status) or _ERRORS[500 if status >= 500 else 400]
