"""Find credentials in text: by their shape, or by a name together with the value under it.

Source code and schemas are full of such names, so a name alone is never enough.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

REDACTED = "[redacted]"

# Each shape, by the lower-case text that it starts with.
_SHAPES = {
    ("sk-",): r"sk-(?=[\w-]{0,200}\d)[\w-]{20,}",
    ("sk_live_", "sk_test_", "rk_live_"): r"[sr]k_(?:live|test)_\w{16,}",
    ("akia", "asia"): r"A[KS]IA[0-9A-Z]{16}\b",
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"): r"gh[pousr]_\w{30,}",
    ("github_pat_", "glpat-", "gsk_", "xai-"): r"(?:github_pat_|glpat-|gsk_|xai-)[\w-]{20,}",
    ("hf_",): r"hf_[A-Za-z0-9]{30,}",
    ("xoxb-", "xoxp-", "xoxa-"): r"xox[abp]-[\w-]{10,}",
    ("aiza",): r"AIza[\w-]{35}(?![\w+/])",
    ("eyj",): r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    (
        "-----begin",
    ): r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\:,]*(?:-----END [A-Z ]+-----)?",
}
_OPAQUE = r"(?=[\w.~+/=%-]{0,200}\d)[\w.~+/=%-]{20,}"
_REACH = 12  # how long before its hint a shape can start
# The group `before` stays, and the rest of a match goes.
_NEAR_A_HINT = [
    re.compile(rf"(?s:.{{0,{_REACH}}}?){pattern}".encode()).match
    for pattern in (
        rf"(?P<before>(?<![\w-])|\\[nt])(?:{'|'.join(_SHAPES.values())})",
        r"(?im:(?P<before>^(?:set-)?cookie: ?))[\w.-]+=.*",
        rf"(?i:(?P<before>bearer ))(?![a-z_.]+\d?[a-z_.]*\b(?!\d)){_OPAQUE}",
        r"(?P<before>://[^\s:/@]{0,200}:)(?![${<%*\[])[^\s/\"']{1,500}(?=@)",
        r"(?P<before> (?:-u|--user) [\"']?[\w.@-]{1,100}:)(?![${<%*\[]|(?:[a-z]+|\d+)\b)"
        r"[^\s\"']{6,500}",
        r"(?P<before>://hooks\.slack\.com/services/)[\w/]{30,}",
    )
]

# Names are compared in snake case.
_SECRET_NAME = re.compile(
    r"(?:(?:api|secret|private|access|subscription)_?key|secret|passw(?:or)?d|passphrase|_pass"
    r"|requirepass|secret_key_base|(?:^|_)pwd|authorization|cookie|(?:access|refresh|auth|api|session|bearer|bot)_?token)\Z"
).search
# These also name harmless things, so the value has to look random too.
_MAYBE_SECRET_NAME = re.compile(r"(?:token|credential|_key)\Z").search
_HARMLESS_NAME = re.compile(
    r"(?:page|next|cursor|continuation|sync|task|cache|idempotency|public|publishable|partition"
    r"|primary|sort|object|s3|row|routing|dedupe?|lock)_?(?:token|key)\Z"
).search
_KEY_OF_A_SERVICE = re.compile(
    r"(?:ai|anthropic|azure|gemini|google|stripe|account|app|client|license|master|signing"
    r"|encryption|service|admin|auth|consumer|shared|storage|write)_key\Z"
).search
_SECRET_WORD = re.compile(r"(?:^|_)(?:pass(?:w(?:or)?d|phrase)?|pwd?|key|token|secret)s?\d?(?:_|$)")

_PLACEHOLDER = re.compile(
    r"(?i:none|null|nil|undefined|true|false|str|string|bytes|any|text|bool(?:ean)?|\w*secretstr"
    r"|required|optional|missing|invalid|await|new|(?:sk-)?(?:x{3,}|\*+|\.{3}|…)"
    r"|(?:bearer |basic )?(?:your[\W_].*|\$[a-z_]+|[$#]?\{.*|\$\(.*|<[^<>]*>|%[s(].*|%\w+%)"
    r"|:[a-z_]+|.* (?:is|must|cannot|does|should) .*|bearer ?|basic ?|\[redacted]?)"
    r"|[A-Z]+(?:_[A-Z]+)+|(?:[\^~]|[<>=]=?)?\d+\.\d+\.[\dx]+|~?\.{0,2}/[a-z._][\w./-]*|"
).fullmatch
# A call, an index, an attribute, or the start of a literal or an operator.
_EXPRESSION = re.compile(
    r"[&*@!]?\$?[A-Za-z_]\w*(?:(?:\??\.|->|::)[\w$]+)*[(\[<].*|[(\[=>|].*"
    r"|[&*@!]?[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[\w$]+)+!?"
).fullmatch
_IS_OPAQUE = re.compile(_OPAQUE).fullmatch
_IS_RANDOM = re.compile(r"[A-Za-z0-9]{8}(?<=\d....|.\d...|..\d..|...\d.|....\d)").search

_RARE_ENDINGS = ("secret", "password", "passwd", "passphrase", "authorization", "cookie")
_COMMON_ENDINGS = ("key", "token")
_HINTS = (
    [start.encode() for starts in _SHAPES for start in starts]
    + [f"{name}{after}".encode() for name in _COMMON_ENDINGS for after in "\"'\\=: "]
    + [name.encode() for name in (*_RARE_ENDINGS, "bearer ", "://")]
    + [b"sig=", b"signature=", b"credential=", b"pwd=", b"_pass=", b"_pass:"]
    + [b"requirepass", b"key_base", b" -u ", b"--user "]
)
_ENDING = "|".join(
    (*_RARE_ENDINGS, *_COMMON_ENDINGS, "sig(?:nature)?|credential|pwd|_pass|requirepass")
)
_ENDING = f"key_base|{_ENDING}"
_QUOTE = r"""\\{0,7}["'`]"""
# What must hold where a hint stands, for the place to be looked at.
_CONFIRMS_HINT = re.compile(
    rb"(?<![a-mo-su-z])[a-z]{2,6}[\w-]{14}|-----begin|bearer |://(?:[^\s/@]{1,700}@|hooks\.)"
    rb"|(?:%b)[\\\"' \]]{0,8}[:=]|(?<=[-<])(?:password|secret)[ >]|\x20-u |--user "
    rb"|(?:%b)(?:\\u001b|\x1b|(?:\\+n|[\\\"', \t\n]){1,24}"
    rb"(?:value|[a-z]*\d[a-z]+\d|(?<=[\"'])[^\W\d]))" % (_ENDING.encode(), _ENDING.encode())
).match
_ASSIGNMENT = re.compile(
    rf"(?i:(?P<ending>{_ENDING})(?:{_QUOTE}]?|\x1b\[0?m)?"
    r"(?P<sign>(?:: ?str(?:ing)?)?[ \t]{0,16}(?::=|=>|=(?!=)|:)[ \t]{0,4}| |>)"
    r"(?:[>|][+-]?\r?\n[ \t]+)?(?:(?:basic|bearer|token) )?"
    rf"(?:[bru]?(?P<quote>{_QUOTE})(?P<quoted>(?>(?!(?P=quote))(?:\\.|.))++)"
    r"""|(?P<bare>[^\s"'`\\]{1,4000})))""".encode()
).match
# A name with its value after it and no sign: arguments, tuples, `name` and `value`, a table.
_PAIR = re.compile(
    rf"(?i:(?P<ending>{_ENDING})(?:{_QUOTE})?(?P<gap>,\s{{0,24}}|\s{{1,24}})"
    rf"(?P<label>(?:{_QUOTE})?value(?:{_QUOTE})? ?[:=] ?)?"
    rf"(?P<quote>{_QUOTE})?(?P<value>[^\s\"'`\\]{{4,500}})(?(quote)(?=(?P=quote)(?! ?:))))".encode()
).match
_IS_SCRAMBLED = re.compile(r"(?=.{10})[A-Za-z]*\d+[A-Za-z]+\d[\w+/=!-]*").fullmatch
_NAME_BEFORE = re.compile(rb"[\w-]*\Z").search


def is_credential(name: str, value: str) -> bool:
    """Whether a literal value under this name is one."""
    words = _snake_case(name)
    if _SECRET_NAME(words):
        return not _PLACEHOLDER(value) and not (value.istitle() and value.lower() == name.lower())
    if not _MAYBE_SECRET_NAME(words) or _HARMLESS_NAME(words):
        return False
    is_plain_key = words.endswith("_key") and not (name.isupper() or _KEY_OF_A_SERVICE(words))
    return not is_plain_key and bool(_IS_OPAQUE(value) and _IS_RANDOM(value))


def without_credentials(text: bytes) -> bytes:
    """Only the places of hints are tried, so that one in a long prompt or an image costs little."""
    kept: list[bytes] = []
    done = 0
    for place in hints(text):
        if place < done:
            continue
        start = max(place - _REACH, done)
        found = [(m.end("before"), m.end()) for near in _NEAR_A_HINT if (m := near(text, start))]
        if (assignment := _ASSIGNMENT(text, place)) and (value := _secret_value(assignment)):
            found.append(value)
        elif (pair := _PAIR(text, place)) and _is_secret_pair(pair):
            found.append(pair.span("value"))
        if found:
            kept.append(text[done : min(start for start, _ in found)])
            done = max(end for _, end in found)
    return REDACTED.encode().join([*kept, text[done:]])


def _name_of(match: re.Match[bytes]) -> tuple[str, str]:
    """The line up to the name that ends in the match's `ending`, and that name."""
    line = match.string[max(match.start() - 80, 0) : match.end("ending")].rpartition(b"\n")[2]
    line = re.sub(rb"\x1b\[[\d;]*m", b"", line)
    named = _NAME_BEFORE(line)
    assert named
    return line[: named.start()].decode(errors="replace"), named[0].decode()


def _is_secret_pair(pair: re.Match[bytes]) -> bool:
    name, value = _name_of(pair)[1], pair["value"].decode(errors="replace")
    is_sql = name == "PASSWORD" and pair["quote"] == b"'" and b"," not in pair["gap"]
    is_marked = bool(pair["label"] and (pair["quote"] or not _EXPRESSION(value))) or is_sql
    return (bool(pair["quote"]) or not name.startswith("--")) and is_paired(name, value, is_marked)


def is_paired(name: str, value: str, is_marked: bool) -> bool:
    """Whether a value that follows a name is its credential. In a list of names it is not, so
    unless the syntax marks it as the value, it has to look like one."""
    is_marked |= name.startswith("--") and not value.startswith("-")
    return (is_marked or bool(_IS_SCRAMBLED(value))) and is_credential(name, value)


def _secret_value(assignment: re.Match[bytes]) -> tuple[int, int] | None:
    """Where the value of `name = value` stands, in any syntax, if it is a credential."""
    text = assignment.string
    before, name = _name_of(assignment)
    sign = assignment["sign"].decode()
    if (sign == ">" and not before.endswith("<")) or (sign == " " and not name.startswith("--")):
        return None
    in_url = sign == "=" and before.endswith(("?", "&", "&amp;", "\\u0026", ";"))
    if (in_url and _snake_case(name).endswith(("sig", "signature"))) or (in_url and name == "key"):
        name = "token"
    if quoted := assignment["quoted"]:
        # In `input("Password: ")`, the quote is the end of a string and not its start.
        is_code = re.match(rb"[),;\]}]|\s|\.\w+\(", quoted)
        is_secret = not is_code and is_credential(name, quoted.decode(errors="replace"))
        return assignment.span("quoted") if is_secret else None
    start = assignment.start("bare")
    fills_line = not before.strip(" \t-") or before.endswith("export ")
    value = re.split(rb"[&;]\w+=|[,;)]+\Z" if fills_line else rb"[&,;)}]|</", assignment["bare"])[0]
    after = text[start + len(value) : start + len(value) + 8].decode(errors="replace")
    literal = value.decode(errors="replace")
    if len(value) < 4 or not is_credential(name, literal):
        return None
    is_setting = in_url or name.startswith("--") or sign == ">"
    is_setting |= sign == "=" and name.isupper() and not after.startswith((",", ")"))
    if _is_code_or_prose(literal, before, sign, after, is_setting):
        return None
    return start, start + len(value)


def _is_code_or_prose(value: str, before: str, sign: str, after: str, is_setting: bool) -> bool:
    """For a value without quotes. `is_setting` says that it stands where no variable could."""
    names_a_secret = _SECRET_WORD.search(_snake_case(value))
    if _EXPRESSION(value) and (names_a_secret or not _IS_RANDOM(re.split(r"[(\[]", value)[0])):
        is_dotted_word = re.fullmatch(r"[\w.]+!?", value) and not names_a_secret
        return not (is_setting and is_dotted_word)
    if is_setting:
        return sign == " " and value.isalpha() and bool(after.strip())
    if names_a_secret and value.isidentifier() and (value.endswith("Key") or not _IS_RANDOM(value)):
        return True
    if re.search(r"[\d=]", value):
        return False
    ends_line = not after or after.startswith(("\n", "\r", "\\n"))
    if sign.strip() == ":":  # YAML has the line to itself
        return not (ends_line and not before.strip(" \t-"))
    if not value.isidentifier():
        return False
    if sign == "=" and not after.startswith((",", ")")):
        return ends_line and before.isspace()  # the last keyword argument of a call
    return not ends_line or bool(before)  # an assignment in a file of settings has the line too


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[ .-]", "_", name).lower()


def hints(text: bytes) -> Iterator[int]:
    lowered = text.lower()
    return (place for place in _hint_finder()(lowered) if _CONFIRMS_HINT(lowered, place))


@cache
def _hint_finder() -> Callable[[bytes], list[int]]:
    try:
        from ahocorasick_rs import BytesAhoCorasick, MatchKind
    except ImportError:  # it has no build for the newest Python
        search = re.compile(b"|".join(map(re.escape, _HINTS))).finditer
        return lambda text: [match.start() for match in search(text)]
    # Leftmost-first and with at most 64 hints, the search uses SIMD and is six times as fast.
    find = BytesAhoCorasick(_HINTS, MatchKind.LeftmostFirst).find_matches_as_indexes
    return lambda text: [place for _, place, _ in find(text)]
