"""Find a credential by its name together with the value under it.

Source code and schemas are full of such names, so a name alone is never enough.
"""

import binascii
import re
from collections.abc import Iterator
from functools import lru_cache

from agents_devtools_collector.redaction.secret_rules import (
    BREAK,
    NEXT_LINE,
    QUOTE,
    Range,
    SecretRule,
    compiled,
    ends_line,
    line_before,
)

OPAQUE = r"(?=[\w.~+/=%-]{0,200}\d)[\w.~+/=%-]{20,}"

# Names are compared in snake case, without a suffix such as `_2` or `_prod`.
_VARIANT = r"_?\d|[_-](?:prod(?:uction)?|staging|dev|test|live|old|new|data|value|b64|base(?:64)?)"
_SECRET_NAME = re.compile(
    r"(?:(?:api|secret|priv(?:ate)?|access|subscription|preshared)_?key|secret|pass_?w(?:or)?d"
    r"|passphrase|(?:_|require|store|key|ssh|db)pass|(?:^|_)(?:pwd|psk)|authorization|cookie"
    r"|(?:master|rediscli_)auth|(?:access|refresh|auth|api|session|bearer|bot)_?token)\Z"
).search
# These also name harmless things, so the value has to look random too.
_MAYBE_SECRET_NAME = re.compile(r"(?:token|credentials?|_key|(?:^|_)auth)\Z").search
_HARMLESS_NAME = re.compile(
    r"(?:page|next|cursor|continuation|sync|task|cache|idempotency|public|publishable|partition"
    r"|primary|sort|object|s3|row|routing|dedupe?|lock)_?(?:token|key)\Z"
).search
_KEY_OF_A_SERVICE = re.compile(
    r"(?:ai|account|app|application|client|license|master|signing|encryption|service|admin|auth"
    r"|consumer|shared|storage|write|db|database|role|hmac|jwt|anthropic|azure|gemini|google"
    r"|mistral|cohere|groq|deepseek|stripe|adafruit|airtable|algolia|cloudflare|codecov|confluent"
    r"|datadog|discord|dropbox|fastly|heroku|hubspot|intercom|jfrog|artifactory|mailchimp|mailgun"
    r"|mapbox|netlify|new_?relic|okta|rapidapi|sendgrid|sentry|snyk|sonar|twilio|zendesk)_key\Z"
).search
_SECRET_WORD = re.compile(
    r"(?:^|_)(?:pass(?:w(?:or)?d|phrase)?|pwd?|key|token|secret|cookie)s?\d?(?:_|$)"
)

is_placeholder = re.compile(
    r"(?i:none|null|nil|undefined|true|false|str|string|bytes|any|text|bool(?:ean)?|\w*secretstr"
    r"|required|optional|missing|invalid|await|new|(?:sk-)?(?:x{3,}|\*+|\.{3}|…)"
    r"|(?:bearer |basic )?(?:your[\W_].*|\$[a-z_]+|[$#]?\{.*|\$\(.*|<[^<>]*>|%[s(].*|%\w+%)"
    r"|:[a-z_]+|.* (?:is|must|cannot|does|should) .*|bearer ?|basic ?|\[redacted]?)"
    r"|[A-Z]+(?:_[A-Z]+)+|(?:[\^~]|[<>=]=?)?\d+\.\d+\.[\dx]+|~?\.{0,2}/[a-z._][\w./-]*"
    r"|/Users/.*|(?:exports|this|self)\.[\w.]+|"
).fullmatch
# Matches a call, an index, an attribute, or the start of a literal or an operator.
_EXPRESSION = re.compile(
    r"[&*@!]?\$?[A-Za-z_]\w*(?:(?:\??\.|->|::)[\w$]+)*[(\[<].*|[(\[=>|].*"
    r"|[&*@!]?[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[\w$]+)+!?"
).fullmatch
_SAID_OF_A_FLAG = re.compile(
    r"[A-Z]+|[A-Z][a-z]+|options?|flags?|arguments?|parameters?|switch|value|will|must|should"
    r"|when|with|without|that|which|from|instead|only|also|takes|sets|specifies|prompts"
).fullmatch
_IS_OPAQUE = re.compile(OPAQUE).fullmatch
_IS_RANDOM = re.compile(r"[A-Za-z0-9]{8}(?<=\d....|.\d...|..\d..|...\d.|....\d)").search
_IS_SCRAMBLED = re.compile(r"(?=.{10})[A-Za-z]*\d+[A-Za-z]+\d[\w+/=!-]*").fullmatch

_IS_A_LONG_KEY = re.compile(r"(?=(?:\D*\d){4})[^_.]*\Z|[A-Za-z0-9+/]{40}\Z").match
_IS_A_HEADER = re.compile(r"(?i)[a-z]+(?:-[a-z]+)+|authorization|.{,7}").fullmatch

_REST_OF_NAME = rf"(?i:[a-z]{{0,12}}+(?:(?<=_)[a-z]{{3,12}}+)?(?:{_VARIANT})?)"
_BARE = r"""[^\s"'`\\]"""
_JUDGED_BYTES = 500  # only this much of an unquoted value is judged, but all of it is redacted
_ASSIGNMENT = (
    rf"(?i:(?:{QUOTE}]?)?"
    r"(?P<sign>(?:: ?str(?:ing)?)?[ \t]{0,40}(?::=|=>|\??=(?!=)|:)[ \t]{0,40}| |\()"
    rf"(?P<block>[>|][+-]?{NEXT_LINE})?(?:(?:basic|bearer|token|apikey) )?"
    rf"(?:[bnru@]?(?P<quote>{QUOTE})(?P<quoted>(?>(?!(?P=quote))(?:\\.|.))++)"
    rf"|(?P<bare>{_BARE}{{1,{_JUDGED_BYTES}}})))"
)
# Matches a value that follows its name with no `=`: arguments, tuples, `name` and `value`, tables.
_PAIR = (
    rf"(?i:(?:{QUOTE})?(?P<gap>,?{NEXT_LINE}|,[ \t]{{0,24}}|[ \t]{{1,40}}(?:\| +)?)"
    rf"(?P<label>(?:{QUOTE})?value(?:{QUOTE})? ?[:=] ?)?"
    rf"(?:b?(?P<quote>{QUOTE}))?(?P<scheme>(?:basic|bearer|token) )?(?P<value>{_BARE}{{4,4000}}+)"
    r"(?(quote)(?=(?P=quote)(?! ?:)|\Z)))"
)
_ELEMENT = (
    rf"(?:(?P<attribute>{QUOTE})| [^<>]{{1,100}}+)?>"
    rf"|</(?:name|key)>(?:{NEXT_LINE}| *+)(?P<sibling><(?:value|string)>)"
)
_ELEMENT_TEXT = (
    rf"(?:{NEXT_LINE})?(?:<!\[CDATA\[)?([^\s<]{{4,4000}}?)(?:\]\]>|(?:{NEXT_LINE})?(?:</|<?\Z))"
)
_NAMES_A_SETTING = r"""(?i)<(?:entry|property|param\w*|setting|string) (?:name|key)=\\*"[\w.]*\Z"""
_IN_A_SECTION = rf"(?<![\w\])])(?<!= )\[[a-z][\w\" .-]*\](?:{NEXT_LINE}[\w.-]+ ?=[^\n\r\v]*)+\Z"
_AFTER_A_MACHINE = (
    rf"netrc\S*\s*\Z|(?:\bmachine[ \t]+(?:\S*[.\d]\S*|localhost)|\b(?:machine[ \t]+\S+|default)"
    rf"(?:{NEXT_LINE}|[ \t]+)login[ \t]+\S+|(?:\A|{BREAK})[^a-z]*login[ \t]+\S+(?={BREAK}))"
    rf"(?:{NEXT_LINE}|[ \t]+)\Z"
)


def is_credential(name: str, value: str) -> bool:
    """Return whether a literal value under this name is a credential."""
    words = _words_of(name)
    if _SECRET_NAME(words):
        return not is_placeholder(value) and not (value.istitle() and value.lower() == name.lower())
    if words == "pass":  # this may also be a count of tests, or a verdict
        return bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z]{3})[!-~]{6,100}", value))
    if not _MAYBE_SECRET_NAME(words) or _HARMLESS_NAME(words):
        return False
    if words.endswith("auth") and is_encoded_login(value):
        return True
    is_plain_key = words.endswith("_key") and not (name.isupper() or _KEY_OF_A_SERVICE(words))
    return not is_plain_key and bool(
        _IS_OPAQUE(value) and _IS_RANDOM(value) and not is_placeholder(value)
    )


def is_encoded_login(value: str) -> bool:
    """Return whether the value is `user:password` in base64."""
    if not re.fullmatch(r"[A-Za-z0-9+/]{8,}={0,2}", value):
        return False
    whole = value.rstrip("=")
    return bool(re.match(rb"[!-9;-~]*:[ -~]{3}", binascii.a2b_base64(whole[: len(whole) // 4 * 4])))


def _is_paired(name: str, value: str, is_marked: bool) -> bool:
    """Return whether the value after a name is its credential. In a list of names it is not, so the
    value must look like a credential unless the syntax marks it as the value."""
    is_marked |= name.startswith("--") and not value.startswith("-")
    is_random = _IS_SCRAMBLED(value) or (_IS_OPAQUE(value) and _IS_A_LONG_KEY(value))
    return (is_marked or bool(is_random)) and is_credential(name, value)


def _by_its_name(text: bytes, place: int) -> Iterator[Range]:
    first = compiled(r"[\w-]*").match(text[max(place - 60, 0) : place + 1][::-1])
    rest = compiled(_REST_OF_NAME).match(text, place + 1)
    assert first
    assert rest
    start, end = place + 1 - first.end(), rest.end()
    # A diff's `-` or grep's `12-` is not part of the name, but a flag's two dashes are.
    if marks := compiled(r"(?:[\w-]*-\d+-|\d+-|-(?=--)|-(?!-))").match(text, start, place):
        is_flag = marks[0] == b"-" and text[start - 1 : start] == b" "
        start = start if is_flag and line_before(text, start).strip() else marks.end()
    name = text[start:end].decode()
    if not _may_name_one(name):
        return
    for find in (_assigned, _paired, _in_an_element):
        if found := find(text, start, end, name):
            yield found
            return


@lru_cache(4096)
def _may_name_one(name: str) -> bool:
    words = _words_of(name)
    is_of_a_url = words == "key" or words.endswith(("sig", "signature"))
    return bool(is_of_a_url or words == "pass" or _SECRET_NAME(words) or _MAYBE_SECRET_NAME(words))


def _assigned(text: bytes, name_start: int, name_end: int, name: str) -> Range | None:
    """Find the secret value of `name = value`, in any syntax."""
    if not (assignment := compiled(_ASSIGNMENT).match(text, name_end)):
        return None
    sign, near = assignment["sign"].decode(), text[max(name_start - 5, 0) : name_start]
    is_flag = name.startswith("--") or (name.startswith("-") and name.endswith(("pass", "word")))
    if sign == " " and not is_flag:
        return None
    is_setter = re.match(r"set|with|PASSWORD", name) or (name == "password" and near[-1:] == b".")
    if sign == "(" and not (is_setter and assignment["quoted"] and "ookie" not in name):
        return None
    in_url = sign == "=" and near.endswith((b"?", b"&", b";"))
    if in_url and (name == "key" or _words_of(name).endswith(("sig", "signature"))):
        name = "token"
    if quoted := assignment["quoted"]:
        # In `input("Password: ")`, the quote is the end of a string and not its start.
        is_code = re.match(rb"[),;\]}]|\s|\.\w+\(|.*assword: ?\Z", quoted)
        is_secret = not is_code and is_credential(name, quoted.decode(errors="replace"))
        return assignment.span("quoted") if is_secret else None
    if not is_credential(name, assignment["bare"].decode(errors="replace").rstrip(",;)")) and (
        not re.search(rb"[&,;)}<]", assignment["bare"])
    ):
        return None
    start = assignment.start("bare")
    before = line_before(text, name_start).decode(errors="replace")
    if before.isspace() and compiled(_IN_A_SECTION).search(text, max(name_start - 300, 0), start):
        before = ""  # in an INI section, indentation is no sign of code
    fills_line = not before.strip() or before.endswith("export ")
    value = re.split(rb"[&;]\w+=|[,;)]+\Z" if fills_line else rb"[&,;)}]|</", assignment["bare"])[0]
    end, literal = start + len(value), value.decode(errors="replace")
    if len(value) < 4 or value.startswith(b"-----") or not is_credential(name, literal):
        return None
    after = "" if ends_line(text, end) else text[end : end + 8].decode(errors="replace")
    is_setting = in_url or is_flag or bool(assignment["block"])
    is_setting |= sign == "=" and name.isupper() and not after.startswith((",", ")"))
    if _is_code_or_prose(literal, before, sign, after, is_setting):
        return None
    rest = compiled(f"{_BARE}*").match(text, end) if len(value) == _JUDGED_BYTES else None
    return start, rest.end() if rest else end


def _is_code_or_prose(value: str, before: str, sign: str, after: str, is_setting: bool) -> bool:
    """Judge an unquoted value. `is_setting` means that no variable could stand in its place."""
    names_a_secret = _SECRET_WORD.search(_snake_case(value))
    if _EXPRESSION(value) and (names_a_secret or not _IS_RANDOM(re.split(r"[(\[]", value)[0])):
        is_dotted_word = re.fullmatch(r"[\w.]+!?", value) and not names_a_secret
        return not (is_setting and is_dotted_word)
    if is_setting:
        return sign == " " and bool(after) and bool(_SAID_OF_A_FLAG(value))
    if names_a_secret and value.isidentifier() and (value.endswith("Key") or not _IS_RANDOM(value)):
        return True
    if re.search(r"[\d=]", value):
        return False
    is_property = bool(re.fullmatch(r"(?!self\.|this\.)(?:[a-z][\w-]*\.)+", before))
    if sign.strip() == ":":  # a YAML entry fills its line
        return bool(after) or not (is_property or not before.strip())
    if not value.isidentifier():
        return False
    if sign == "=" and not after.startswith((",", ")")):
        return not after and before.isspace()  # the last keyword argument of a call
    # An assignment in a settings file also fills its line.
    return bool(after) or not ((before.count(".") > 1 and is_property) or not before)


def _paired(text: bytes, name_start: int, name_end: int, name: str) -> Range | None:
    if not (pair := compiled(_PAIR).match(text, name_end)):
        return None
    value, quote = pair["value"].decode(errors="replace"), pair["quote"]
    if name.startswith("--") and not quote and not pair["gap"].strip(b" "):
        return None  # `_assigned` has already judged this flag
    is_marked = bool(pair["scheme"] and name.lower().endswith("authorization") and quote)
    is_marked |= bool(quote and name.lower().endswith("cookie") and "=" in value)
    is_marked |= bool(quote and name.lower().startswith("x-") and not _IS_A_HEADER(value))
    is_marked |= bool(quote and b"define(" in text[max(name_start - 12, 0) : name_start])  # PHP
    is_marked |= bool(pair["label"] and (quote or not _EXPRESSION(value)))
    if name.lower() == "password" and not pair["gap"].strip(b" \t"):
        before = text[max(name_start - 200, 0) : name_start]
        if quote:
            is_sql = name.isupper() or re.search(rb"(?i)\b(?:create|alter) (?:user|role) ", before)
            is_marked |= bool(is_sql) and quote.endswith(b"'")
        is_marked |= bool(compiled(_AFTER_A_MACHINE).search(before))
    return pair.span("value") if _is_paired(name, value, is_marked) else None


def _in_an_element(text: bytes, name_start: int, name_end: int, name: str) -> Range | None:
    if not (tag := compiled(_ELEMENT).match(text, name_end)):
        return None
    before = text[max(name_start - 100, 0) : name_start]
    opening = _NAMES_A_SETTING if tag["attribute"] else r"<(?:\w+:|[\w.]+\.)?\Z"
    if not (tag["sibling"] or compiled(opening).search(before)):
        return None
    value = compiled(_ELEMENT_TEXT).match(text, tag.end())
    return (
        value.span(1) if value and is_credential(name, value[1].decode(errors="replace")) else None
    )


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[ .-]", "_", name).lower()


@lru_cache(4096)
def _words_of(name: str) -> str:
    return re.sub(rf"(?:{_VARIANT})\Z", "", _snake_case(name))


# Most hints lack their first letter, which may be a capital. `key` and `token` are common words,
# so they count only before what may follow a name.
_AFTER = "\"'\\=:> "
_WORDS = (
    "assw", "assphrase", "ecret", "uthorization", "ookie", "redential", "ignature=", "ignature\\",
)  # fmt: skip
_HINTS = [
    *(spelt for word in _WORDS for spelt in (word, word.upper())),
    *(word + after for word in ("key", "Key", "KEY", "oken", "OKEN") for after in _AFTER),
    *(word + after for word in ("auth", "pass") for after in '"\\=: '),
    "assW", "key-data", "KEY_", "OKEN_", "key_base", "sig=", "sig\\", "Key(", "PASS", "AUTH=",
    "Pass", "pwd", "PWD", "Pwd", "psk=", "psk ", "psk\\", "PSK=",
]  # fmt: skip
_CONFIRMS = (
    r"""(?!(?<=[ .("'])key\b|(?<=\s)[pP]ass [a-z`])"""
    rf"(?s:.){_REST_OF_NAME}(?is:[\\\"' \]]{{0,40}}+"
    r"(?:[:>]|\??=(?!=)|<\\*/[nk]|\(\\*[\"']|(?<=\\)(?:u00|t))"
    r"|(?:(?<=password)|(?<=\Bpass)|(?<=-pass)|(?<=-secret)|(?<=-token)|(?<=-key))[ \t]"
    r"|(?<=-password)[\\\n\r\v]|[\\\"', ]{0,9}+(?:(?<=\\)[nr]|[\n\r\v]).{0,200}?value\\*[\"']?[:=]"
    r"|[\\\"', \t|]{1,40}+(?:value|b[\\\"']|[\w+/-]{20}|[a-z]*\d[a-z]+\d|(?<=[\"'])\w"
    r"|(?:(?<=\\)[nr]|[\n\r\v])[ \\]*+[\"']))"
)
RULES = (SecretRule(_HINTS, _CONFIRMS, _by_its_name),)
