"""Web servers: follow a request's `traceparent` header, and see whether the request fails."""

from functools import partial
from types import ModuleType
from typing import Any

from agents_devtools._base.wrappers import Function, drop_own_frame
from agents_devtools._patching.integration import Integration
from agents_devtools._program.context import current_request
from agents_devtools._program.work import ServerRequest
from agents_devtools._tracing.remote import Continued


def in_scope(scope: Any) -> object:
    """The header in an ASGI scope. An iterator of headers is skipped, or we would use it up."""
    headers = scope.get("headers")
    pairs = headers if isinstance(headers, list | tuple) else ()
    return next((value for name, value in pairs if name == b"traceparent"), None)


class _Request(ServerRequest):
    def __init__(self, method: object, path: object, traceparent: object) -> None:
        super().__init__(method, path)
        self._continued = Continued(traceparent)

    def __enter__(self) -> None:
        super().__enter__()
        self._continued.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._continued.__exit__()
        # aiohttp raises its responses, redirects too.
        if error is not None and type(error).__module__ == "aiohttp.web_exceptions":
            self.answered(error.status_code)  # type: ignore[attr-defined]
            error = None
        super().__exit__(kind, error, traceback)


def _of_asgi(scope: Any) -> _Request | None:
    if scope["type"] == "lifespan":
        return None
    return _Request(scope.get("method"), scope.get("path"), in_scope(scope))


def _of_wsgi(_app: object, environ: Any = None, *_: Any, **__: Any) -> _Request | None:
    # uvicorn calls an app with no arguments to see if it is a factory.
    names = ("REQUEST_METHOD", "PATH_INFO", "HTTP_TRACEPARENT")
    return _Request(*map(environ.get, names)) if environ else None


def _of_aiohttp(_app: object, request: Any, *_: Any, **__: Any) -> _Request:
    return _Request(request.method, request.path, request.headers.get("traceparent"))


def _sent(request: _Request, message: Any) -> None:
    if message["type"] == "http.response.start":
        request.answered(message["status"])


def _around_asgi(original: Function, integration: Integration) -> Function:
    begin, sent = integration.guard(_of_asgi), integration.guard(_sent)

    # Keep the exact signature: uvicorn calls an app with no arguments to see if it is a factory.
    async def serve(self: Any, scope: Any, receive: Any, send: Any) -> Any:
        def sending(message: Any) -> Any:
            if request is not None and request.last is not None:
                sent(request, message)
            return send(message)

        try:
            if (request := begin(scope)) is None:
                return await original(self, scope, receive, send)
            with request:
                return await original(self, scope, receive, sending)
        except BaseException as error:
            drop_own_frame(error)
            raise

    return serve


def _responded(response: Any, *_: Any) -> None:
    if (request := current_request.get()) is not None:
        request.answered(response.status_code)


def _handling(*arguments: Any) -> None:
    """A framework may turn this exception into a response before anything else sees it."""
    if (request := current_request.get()) is not None and request.last is not None:
        request.error = arguments[-1]


def install(integration: Integration, module: ModuleType) -> None:
    around_asgi = partial(_around_asgi, integration=integration)
    match module.__name__:
        case "starlette.applications":
            integration.patch(module.Starlette, "__call__", around_asgi)
        case "starlette.exceptions":
            integration.before(
                module.HTTPException, "__init__", lambda error, *_, **__: _handling(error)
            )
        case "django.core.handlers.asgi":
            integration.patch(module.ASGIHandler, "__call__", around_asgi)
        case "django.core.handlers.wsgi":
            around_app = integration.around(_of_wsgi, lambda _, response: _responded(response))
            integration.patch(module.WSGIHandler, "__call__", around_app)
        case "django.core.handlers.exception":
            integration.before(module, "response_for_exception", _handling)
        case "flask.app":
            integration.patch(module.Flask, "wsgi_app", integration.around(_of_wsgi))
            integration.before(module.Flask, "handle_user_exception", _handling)
            integration.after(module.Flask, "finalize_request", _responded)
        case "aiohttp.web_app":
            around_handler = integration.around(
                _of_aiohttp, lambda request, response: request.answered(response.status), True
            )
            integration.patch(module.Application, "_handle", around_handler)
        case "http.server":
            _install_standard(integration, module.BaseHTTPRequestHandler)


def _install_standard(integration: Integration, handler: type) -> None:
    """`http.server` parses the headers inside the method that serves, so two patches are needed."""
    serving: dict[int, _Request | None] = {}

    def parsed(is_parsed: bool, self: Any) -> None:
        if is_parsed and id(self) in serving:
            traceparent = self.headers.get("traceparent")
            serving[id(self)] = request = _Request(self.command, self.path, traceparent)
            request.__enter__()

    def answering(self: Any, code: int, *_: Any, **__: Any) -> None:
        if (request := serving.get(id(self))) is not None:
            request.answered(code)

    class Handling:
        def __init__(self, handler: Any) -> None:
            self._key = id(handler)

        def __enter__(self) -> None:
            serving[self._key] = None

        def __exit__(self, *outcome: Any) -> None:
            if (request := serving.pop(self._key, None)) is not None:
                request.__exit__(*outcome)

    integration.after(handler, "parse_request", parsed)
    integration.before(handler, "send_response_only", answering)
    integration.patch(handler, "handle_one_request", integration.around(Handling))
