import re

from tests.support import cli, run_agent


def test_a_token_is_required_on_every_route_and_never_printed(start_collector):
    collector = start_collector("--token", "open-sesame")
    for path in ("/", "/health", "/events", "/ws", "/static/main.js", "/health?token=wrong"):
        assert collector.request("GET", path)[0] == 401
    assert collector.request("POST", "/ingest", {"v": 1, "events": []})[0] == 401
    through_a_tunnel = {"Authorization": "Bearer open-sesame", "Host": "agents.example"}
    assert collector.request("GET", "/health", None, through_a_tunnel)[0] == 200
    assert collector.request("GET", "/?token=open-sesame")[0] == 303
    assert "open-sesame" not in collector.stderr


def test_the_client_and_the_commands_send_it(start_collector):
    collector = start_collector("--token", "open-sesame")
    run_agent(
        "observability.emit('a')", collector.url, env={"AGENTS_DEVTOOLS_TOKEN": "open-sesame"}
    )
    run_agent("observability.emit('b')", f"{collector.url}/?token=open-sesame")
    url = f"{collector.url}?token=open-sesame"
    printed = cli("query", "select type from events", "--format", "csv", "--url", url).stdout
    assert printed == "type\na\nb\n"


def test_beyond_loopback_one_is_made(start_collector):
    collector = start_collector("--host", "0.0.0.0")
    token = re.search(r"Token +(\S+)", collector.stderr)[1]
    assert collector.request("GET", "/health")[0] == 401
    assert collector.request("GET", f"/health?token={token}")[0] == 200
