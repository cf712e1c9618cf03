"""Web servers: put a request's work under the span that its `traceparent` header names."""

from functools import partial
from types import ModuleType
from typing import Any

from agents_devtools._base.wrappers import Function
from agents_devtools._patching.integration import Integration
from agents_devtools._tracing.remote import Continued


def in_scope(scope: Any) -> object:
    """The header in an ASGI scope. An iterator of headers is skipped, or we would use it up."""
    headers = scope.get("headers")
    pairs = headers if isinstance(headers, list | tuple) else ()
    return next((value for name, value in pairs if name == b"traceparent"), None)


def _in_request(request: Any) -> object:
    return request.headers.get("traceparent")


def _serving_wsgi(_app: object, environ: Any = None, *_: Any, **__: Any) -> Continued:
    # uvicorn calls an app with no arguments to see if it is a factory.
    return Continued(environ and environ.get("HTTP_TRACEPARENT"))


def _serving_aiohttp(_app: object, request: Any, *_: Any, **__: Any) -> Continued:
    return Continued(_in_request(request))


def _around_asgi(original: Function, header_in: Function) -> Function:
    # Keep the exact signature: uvicorn calls an app with no arguments to see if it is a factory.
    async def serve(self: Any, scope: Any, receive: Any, send: Any) -> Any:
        with Continued(header_in(scope)):
            return await original(self, scope, receive, send)

    return serve


def install(integration: Integration, module: ModuleType) -> None:
    around_asgi = partial(_around_asgi, header_in=integration.guard(in_scope))
    match module.__name__:
        case "starlette.applications":
            integration.patch(module.Starlette, "__call__", around_asgi)
        case "django.core.handlers.asgi":
            integration.patch(module.ASGIHandler, "__call__", around_asgi)
        case "django.core.handlers.wsgi":
            integration.patch(module.WSGIHandler, "__call__", integration.around(_serving_wsgi))
        case "flask.app":
            integration.patch(module.Flask, "wsgi_app", integration.around(_serving_wsgi))
        case "aiohttp.web_app":
            around_handler = integration.around(_serving_aiohttp, is_async=True)
            integration.patch(module.Application, "_handle", around_handler)
        case "http.server":
            _install_standard(integration, module.BaseHTTPRequestHandler)


def _install_standard(integration: Integration, handler: type) -> None:
    """`http.server` parses the headers inside the method that serves, so two patches are needed."""
    serving: dict[int, Continued] = {}

    def parsed(is_parsed: bool, request: Any) -> None:
        if is_parsed and id(request) in serving and (header := _in_request(request)):
            serving[id(request)] = continued = Continued(header)
            continued.__enter__()

    def wrap_handle(original: Function) -> Function:
        def handle_one_request(self: Any) -> Any:
            serving[id(self)] = nothing = Continued(None)
            try:
                return original(self)
            finally:
                serving.pop(id(self), nothing).__exit__()

        return handle_one_request

    integration.after(handler, "parse_request", parsed)
    integration.patch(handler, "handle_one_request", wrap_handle)
