"""Embeddings are recorded and replayed, in each provider's format, with the model stopped."""

import json
import random
import sys
import threading
from array import array
from base64 import b64decode, b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.replay.embeddings import Embeddings
from agents_devtools_collector.replay.rerun import read_recording
from tests.support import cli, run_agent

ASK = """
import json, sys, urllib.request
def ask(path, **body):
    try:
        return json.load(urllib.request.urlopen(URL + path, json.dumps(body).encode()))
    except OSError as error:
        return str(error)
"""
AGENT = """
def openai(texts, path="/v1/embeddings", **more):
    data = ask(path, model="text-embedding-3-small", input=texts, **more)["data"]
    return [one["embedding"] for one in sorted(data, key=lambda one: one["index"])]
def gemini(texts):
    requests = [{"content": {"parts": [{"text": text}]}} for text in texts]
    return ask("/v1beta/models/e:batchEmbedContents", requests=requests)["embeddings"]
BATCHED = (
    openai,
    gemini,
    lambda texts: openai(texts, encoding_format="base64"),
    lambda texts: openai([list(text.encode()) for text in texts]),
    lambda texts: openai(texts, "/openai/deployments/mine/embeddings"),
    lambda texts: ask("/api/embed", model="e", input=texts)["embeddings"],
    lambda texts: ask("/v2/embed", model="e", texts=texts)["embeddings"]["float"],
    lambda texts: ask("/models/embed:predict", instances=texts)["predictions"],
)
for embed in BATCHED:
    found = {}
    for batch in json.loads(sys.argv[1]):
        found |= dict(zip(batch, embed(batch), strict=True))
    print(sorted(found.items()))
print(openai("query"), openai([1, 2, 3]), ask("/api/embeddings", model="e", prompt="query"))
print(ask("/v1beta/models/e:embedContent", content="query"))
print(ask("/model/amazon.titan-embed-text-v2/invoke", inputText="query"))
for text in ("Busy", "Busy", "Busy", "Drop"):
    print(ask("/api/embed", model="e", input=text))
ask("/v1/chat/completions", model="m", messages=[])
"""
KEY = "sk-proj-4kQ9zT2mWx7Lp0Rv8NbY3cHd"
TEXTS = ["Paris is wet.", "Rome is dry.", f"Log in with {KEY}", "Order A-1042 is late."]
# It is a valid vector, and its base64 looks like a key.
LIKE_A_KEY = array("f", b64decode("sk+4kQ9zT2mWx7Lp0Rv8NbY3cHd1234A"))


def vector(text):
    numbers = random.Random(json.dumps(text))
    return LIKE_A_KEY + array("f", [numbers.uniform(-0.1, 0.1) for _ in range(200)])


def decimals(text):
    return [float(f"{one:.6g}") for one in vector(text)]


def reply_to(path, body):
    if path.endswith(":batchEmbedContents"):
        return {"embeddings": [{"values": decimals(one)} for one in body["requests"]]}
    if path.endswith(":embedContent"):
        return {"embedding": {"values": decimals(body)}}
    if path.endswith(":predict"):
        return {"predictions": [{"embeddings": {"values": decimals(t)}} for t in body["instances"]]}
    if "texts" in body:
        return {"texts": body["texts"], "embeddings": {"float": list(map(decimals, body["texts"]))}}
    if "input" not in body:
        return {"embedding": [one / 3 for one in vector(body)]}  # these need 64 bits
    is_one = isinstance(body["input"], str) or isinstance(body["input"][0], int)
    vectors = [vector(one) for one in ([body["input"]] if is_one else body["input"])]
    if path == "/api/embed":
        return {"embeddings": list(map(list, vectors))}
    if "dimensions" in body:
        vectors = [array("f", bytes(4 * body["dimensions"]))] * len(vectors)
    spelt = (lambda one: b64encode(one).decode()) if "encoding_format" in body else list
    data = [{"index": n, "embedding": spelt(one)} for n, one in enumerate(vectors)]
    return {"data": data[::-1], "usage": {"prompt_tokens": 1000, "total_tokens": 1000}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body.get("input") == "Drop":
            return
        is_busy = body.get("input") == "Busy" and not self.server.was_busy
        self.server.was_busy |= is_busy
        self.send_response(429 if is_busy else 200)
        self.end_headers()
        reply = {"error": "busy"} if is_busy else reply_to(self.path, body)
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def serving():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.was_busy, server.url = False, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


def launch(url, batches, *flags):
    source = f"URL = {url!r}{ASK}{AGENT}"
    command = sys.executable, "-c", source, json.dumps(batches)
    done = cli("run", "--exit", "-p", 0, "--ui-port", 0, *flags, "--", *command)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    path = tmp_path_factory.mktemp("embeddings") / "first.ndjson"
    with serving() as model:
        done = launch(model.url, [TEXTS[:3], TEXTS[3:]], "--record", path, "--redact", r"A-\d+|zT2")
        model.shutdown()
    return SimpleNamespace(path=path, url=model.url, printed=done.stdout)


def embeddings_in(path):
    return Embeddings(read_recording(Inputs.from_paths((str(path),))), bytes)


def asked(embeddings, *texts, **more):
    body = {"model": "text-embedding-3-small", "input": texts} | more
    answer = embeddings.answer("http://elsewhere/v1/embeddings", json.dumps(body).encode())
    return answer if isinstance(answer, str) else json.loads(answer.chunks[0])


@pytest.mark.slow
def test_other_batches_get_the_same_numbers_and_failures(first, tmp_path, load):
    second = tmp_path / "second.ndjson"
    batches = [TEXTS[:0:-1], [TEXTS[0], TEXTS[1], TEXTS[0]]]
    again = launch(first.url, batches, "--replay", first.path, "--record", second)
    assert again.stdout == first.printed
    assert "HTTP Error 429" in again.stdout
    assert "25 embedding calls replayed." in again.stderr
    assert KEY not in first.path.read_text()
    marks = "select distinct replayed, cost_usd from spans where kind = 'step'"
    assert load(second).rows(marks) == [[True, 0]]
    assert asked(embeddings_in(second), TEXTS[0])["data"][0]["embedding"] == list(vector(TEXTS[0]))


def test_a_miss_says_what_differs(first):
    embeddings = embeddings_in(first.path)
    changed = 'a text was "Paris is wet.", and is now "Paris is hot.".'
    assert asked(embeddings, TEXTS[1], "Paris is hot.").startswith(changed)
    assert asked(embeddings, "Why?").startswith('no recorded call embedded "Why?".')
    assert "dimensions was not set, and is now 8." in asked(embeddings, TEXTS[0], dimensions=8)


def test_an_old_or_damaged_recording_says_so(first, tmp_path):
    whole = cli("export", first.path, "--expand", "-o", "-").stdout
    path = tmp_path / "changed.ndjson"
    path.write_text(whole.replace('"reply":', '"unknown":'))
    assert "lacks the vectors of 23 embedding calls" in next(embeddings_in(path).opening())
    assert "from an older release" in asked(embeddings_in(path), TEXTS[0])
    path.write_text(whole.replace("$vector.f32:", "$vector.f32:AAAA"))
    assert asked(embeddings_in(path), TEXTS[0]).startswith("its vectors there are damaged.")


def test_past_the_limit_vectors_are_counted_and_a_query_is_still_kept(start_collector, tmp_path):
    collector = start_collector("--record", path := tmp_path / "large.ndjson")
    job = """
from agents_devtools_protocol.wire import vector_budget
vector_budget.of_this_process._room = 20_000
SETTINGS = {"model": "text-embedding-3-small", "encoding_format": "base64", "dimensions": 1536}
for texts in (["a", "b"], ["c", "d"], ["a long text" * 100], ["query"]):
    ask("/v1/embeddings", input=texts, **SETTINGS)
ask("/v1/chat/completions", model="m", messages=[])
"""
    with serving() as model:
        run_agent(f"URL = {model.url!r}{ASK}{job}", collector.url)
        model.shutdown()
    embeddings, settings = embeddings_in(path), {"encoding_format": "base64", "dimensions": 1536}
    assert "It lacks 3 vectors past the limit of 64 MiB" in next(embeddings.opening())
    assert len(asked(embeddings, "query", "b", **settings)["data"]) == 2
    assert "past the limit" in asked(embeddings, "c", **settings)


def test_a_file_of_calls_has_the_vectors_and_sql_does_not(first, tmp_path, load):
    path = tmp_path / "calls.json"
    assert cli("export", first.path, "--format", "calls", "-o", path).returncode == 0
    assert asked(embeddings_in(path), TEXTS[1])["data"][0]["embedding"] == list(vector(TEXTS[1]))
    payloads = load(first.path).column("select payload from events where type = 'span:end'")
    assert "$vector.…" in str(payloads)
    assert "$vector.f32" not in str(payloads)
