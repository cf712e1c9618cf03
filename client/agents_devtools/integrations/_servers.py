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


def _in_environ(environ: Any) -> object:
    return environ.get("HTTP_TRACEPARENT")


def _in_request(request: Any) -> object:
    return request.headers.get("traceparent")


def _around_asgi(original: Function, header_in: Function) -> Function:
    # Keep the exact signature: uvicorn calls an app with no arguments to see if it is a factory.
    async def serve(self: Any, scope: Any, receive: Any, send: Any) -> Any:
        with Continued(header_in(scope)):
            return await original(self, scope, receive, send)

    return serve


def _around_wsgi(original: Function, header_in: Function) -> Function:
    def serve(self: Any, environ: Any, start_response: Any) -> Any:
        with Continued(header_in(environ)):
            return original(self, environ, start_response)

    return serve


def _around_aiohttp(original: Function, header_in: Function) -> Function:
    async def serve(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        with Continued(header_in(request)):
            return await original(self, request, *args, **kwargs)

    return serve


# By module: the method that serves a request, its wrapper, and how to find the header.
_HANDLERS: dict[str, tuple[str, str, Function, Function]] = {
    "starlette.applications": ("Starlette", "__call__", _around_asgi, in_scope),
    "django.core.handlers.asgi": ("ASGIHandler", "__call__", _around_asgi, in_scope),
    "aiohttp.web_app": ("Application", "_handle", _around_aiohttp, _in_request),
    "flask.app": ("Flask", "wsgi_app", _around_wsgi, _in_environ),
    "django.core.handlers.wsgi": ("WSGIHandler", "__call__", _around_wsgi, _in_environ),
}


def install(integration: Integration, module: ModuleType) -> None:
    if module.__name__ == "http.server":
        _install_standard(integration, module.BaseHTTPRequestHandler)
        return
    owner, name, around, find = _HANDLERS[module.__name__]
    wrap = partial(around, header_in=integration.guard(find))
    integration.patch(getattr(module, owner), name, wrap)


def _install_standard(integration: Integration, handler: type) -> None:
    """`http.server` parses the headers inside the method that serves, so two patches are needed."""
    serving: dict[int, Continued] = {}
    header_in = integration.guard(_in_request)

    def wrap_parse(original: Function) -> Function:
        def parse_request(self: Any) -> Any:
            is_parsed = original(self)
            if is_parsed and id(self) in serving and (header := header_in(self)):
                serving[id(self)] = continued = Continued(header)
                continued.__enter__()
            return is_parsed

        return parse_request

    def wrap_handle(original: Function) -> Function:
        def handle_one_request(self: Any) -> Any:
            serving[id(self)] = nothing = Continued(None)
            try:
                return original(self)
            finally:
                serving.pop(id(self), nothing).__exit__()

        return handle_one_request

    integration.patch(handler, "parse_request", wrap_parse)
    integration.patch(handler, "handle_one_request", wrap_handle)
