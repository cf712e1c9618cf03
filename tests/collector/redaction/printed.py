"""Made-up credentials, and the ways in which tools print a file."""

import base64
import json
import random
import re
import textwrap


def scrambled(length, letters="ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz23456789"):
    return "".join(random.Random(length).choices(letters, k=length))


def encoded(content):
    return base64.b64encode(content if isinstance(content, bytes) else content.encode()).decode()


BODY = textwrap.wrap(encoded(random.Random(1).randbytes(601)), 64)


def armoured(kind, *headers, body=BODY):
    return "\n".join([f"-----BEGIN {kind}-----", *headers, *body, f"-----END {kind}-----"])


def each_line(start, end=""):
    return lambda text: "\n".join(
        start.format(n=n) + line + end for n, line in enumerate(text.split("\n"), 8)
    )


def marked_by_grep(text):
    text = re.sub("(?i)pass|key|sk-|token", "\x1b[01;31m\x1b[K\\g<0>\x1b[m\x1b[K", text)
    return each_line("\x1b[35m\x1b[Kconf/a.yml\x1b[m\x1b[K\x1b[36m\x1b[K:\x1b[m\x1b[K")(text)


def in_json(text):
    return json.dumps({"stdout": text, "code": 0})


TOOLS = {
    "cat": str,
    "cat -n": each_line("{n:6}\t"),
    "Read": each_line("{n:6}→"),
    "12:": each_line("{n}:"),
    "12: ": each_line("{n}: "),
    "L12:": each_line("L{n}: "),
    "grep on Windows": each_line("C:\\app\\prod.conf:{n}:"),
    "logging": each_line("2026-01-05 12:00:{n:02},120 - app.db - INFO - "),
    "12|": each_line("{n:05}| "),
    "bat": each_line("{n:4} │ "),
    "added": each_line("+"),
    "removed": each_line("-"),
    "diff": each_line("< "),
    "grep -r": each_line("deploy/prod.conf:"),
    "grep -rn": each_line("./deploy/id_rsa:{n}:"),
    "grep -A": each_line("deploy/prod.conf-{n}-"),
    "comment": each_line("# "),
    "numbered comment": each_line("{n:6}\t// "),
    "log": each_line("2026-01-05 12:00:{n:02},120 INFO [main] "),
    "compose": each_line("web-1  | 2026-01-05T12:00:{n:02}.120Z "),
    "blame": each_line("4f2a9c1e (Kim Lee 2026-01-05 12:00:00 +0100 {n:2}) "),
    "CRLF": each_line("", "\r"),
    "git in colour": each_line("\x1b[32m+\x1b[m\x1b[32m", "\x1b[m"),
    "grep in colour": marked_by_grep,
    "JSON": in_json,
    "JSON twice": lambda text: in_json(in_json(text)),
    "JSON of PHP": lambda text: in_json(text).replace("/", "\\/"),
    "JSON of Gson": lambda text: in_json(text).replace("=", "\\u003d").replace("<", "\\u003c"),
    "numbered, in JSON": lambda text: in_json(each_line("{n:6}\t", "\r")(text)),
    "coloured, in JSON": lambda text: in_json(marked_by_grep(text)),
}

PEM = armoured("RSA PRIVATE KEY")
_DER = bytes.fromhex("308204a4020100028201") + random.Random(1).randbytes(601)[1:]
PRIVATE_KEYS = {
    **{
        kind: armoured(f"{kind} PRIVATE KEY".strip())
        for kind in ("", "RSA", "EC", "DSA", "OPENSSH", "ENCRYPTED")
    },
    "PGP": armoured("PGP PRIVATE KEY BLOCK", "Version: GnuPG v2", "", body=[*BODY, "=q7Zx"]),
    "with headers": armoured(
        "RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES-128-CBC,{'0F' * 16}", ""
    ),
    "head": PEM.rpartition("\n")[0],
    "tail": PEM.partition("\n")[2],
    "tail -c": PEM[110:],
    "without its middle": PEM.replace(BODY[5], "... 20 lines are left out ..."),
    "on one line": PEM.replace("\n", " "),
    "in YAML": "tls:\n  private_key: |\n" + textwrap.indent(PEM, "    "),
    "in .env": f'PRIVATE_KEY="{PEM}"',
    "in source": "KEY = (\n" + each_line('    "', '\\n"')(PEM) + "\n)",
    "head of source": each_line('    "', '\\n"')(PEM.rpartition("\n")[0]),
    "without markers": "\n".join(textwrap.wrap(encoded(_DER), 64)),
    "PuTTY": "\n".join(["PuTTY-User-Key-File-3: ssh-rsa", "Private-Lines: 13", *BODY, "Private-"]),
    "in base64": f"tls.crt2: {encoded(PEM)}",
    "in lines of base64": "\n".join(textwrap.wrap(encoded(PEM), 76)),
}
