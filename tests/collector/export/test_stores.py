import contextlib
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.store.archive_stores import StoreError, check_credentials, open_store


@pytest.mark.parametrize(
    ("variables", "is_refused"),
    [
        ("", True),
        ("ACCESS_KEY_ID=a", False),
        ("WEB_IDENTITY_TOKEN_FILE=a", True),
        ("WEB_IDENTITY_TOKEN_FILE=a ROLE_ARN=a", False),
        ("CONTAINER_CREDENTIALS_FULL_URI=a", True),
        ("CONTAINER_CREDENTIALS_FULL_URI=a CONTAINER_AUTHORIZATION_TOKEN_FILE=a", False),
        ("SKIP_SIGNATURE=false", True),
        ("SKIP_SIGNATURE=0", True),
        ("SKIP_SIGNATURE=True", False),
    ],
)
def test_only_a_whole_source_of_credentials_passes_the_guard(variables, is_refused):
    """The decision alone: no store is made, so nothing is looked up."""
    environment = dict(f"AWS_{one}".split("=") for one in variables.split())
    with (
        pytest.raises(InputError, match="no credentials")
        if is_refused
        else contextlib.nullcontext()
    ):
        assert check_credentials("s3://bucket", environment) is None


def test_a_wrong_region_is_a_refusal(monkeypatch):
    class Elsewhere(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(301)  # as S3 does, with no Location
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Elsewhere) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        with pytest.raises(StoreError, match="Set AWS_REGION") as refusal:
            open_store("s3://bucket").folders()
        server.shutdown()
    assert not refusal.value.is_outage
