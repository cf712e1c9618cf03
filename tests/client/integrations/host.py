"""An agent's process that runs the code it is sent, so that a framework is imported only once."""

import ast
import asyncio
import contextvars
import inspect
import json
import os
import sys
import traceback
import urllib.request

from agents_devtools import devtools

scope = {"devtools": devtools, "asyncio": asyncio, "__name__": "__main__"}


def running():
    """What the collector shows as running at this moment."""
    assert scope["observability"].flush(30)
    sql = f"""select kind, name, input, output from spans
              where status = 'running' and instance like '%/{scope["case"]}' order by first_seq"""
    url = os.environ["AGENTS_DEVTOOLS_URL"] + "/api/query"
    request = urllib.request.Request(url, json.dumps({"sql": sql}).encode())
    request.add_header("Content-Type", "application/json")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextvars.Context().run(opener.open, request) as reply:  # or it is a step of the tool
        return json.load(reply)["rows"]


def main():
    replies, sys.stdout = sys.stdout, sys.stderr
    scope["running"] = running
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    for line in sys.stdin:
        scope["result"] = None
        try:
            code = compile(json.loads(line), "<test>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(outcome := eval(code, scope)):
                loop.run_until_complete(outcome)
            assert "observability" not in scope or scope["observability"].flush(30)
            reply = json.dumps({"result": scope["result"]})
        except BaseException:
            reply = json.dumps({"failure": traceback.format_exc()})
        print(reply, file=replies, flush=True)


if __name__ == "__main__":
    main()
