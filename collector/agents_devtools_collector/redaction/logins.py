"""Find a password by its context: a URL, a header, a command, a call or a known file."""

from collections.abc import Callable, Iterator

from agents_devtools_collector.redaction.named_secrets import (
    OPAQUE,
    is_encoded_login,
    is_placeholder,
)
from agents_devtools_collector.redaction.secret_rules import (
    BREAK,
    GUTTER,
    NEXT_LINE,
    QUOTE,
    Range,
    SecretRule,
    compiled,
    line_before,
)

_QUOTED = rf"(?P<quote>{QUOTE})(?![,\]])(?P<quoted>(?>(?!(?P=quote))[^\n\r\v]){{1,500}}+)"
_BARE = r"""(?P<bare>[^\s"'`\\]{3,500}+)"""
_VALUE = rf"(?:{_QUOTED}|(?![-|&<>]){_BARE})"
# Matches the separator between two arguments, on a command line or in a list.
_THEN = rf"(?:{QUOTE},(?:{NEXT_LINE}| ?)(?={QUOTE})|[ =]++)"
# A command continues on the next line after a backslash or a comma, or if a flag starts that line.
_ARGUMENTS = (
    rf"(?:(?!&&|; |(?<=\S )\|)[^\n\r\v]|(?<=[\\,]){BREAK}++"
    rf"|{BREAK}++(?=[^\n\r\v]{{0,100}}?(?:  |\t|(?<![^\n\r\v]) )-)){{0,400}}?"
    r"""(?<=[\s"'])"""
)
_USER = r"""[^\s"':]{0,100}+:"""
_NO_VARIABLE = r"(?![${<%*\[])"
_USER_AND_PASSWORD = rf"(?:{QUOTE})?{_USER}{_NO_VARIABLE}{_BARE}"
_HAS_A_FLAG = r"(?s:.){0,500}?[ \"']-(?:[pPawuU-]|[a-zA-Z]*b)"
# Maps each program to the pattern that leads from its name to its password.
_PROGRAMS = {
    "mysql mariadb": rf"[\w-]*+[\s\"'\\]{_ARGUMENTS}-p{_VALUE}",
    "sshpass": rf"(?:{_THEN}(?:{QUOTE})?-v)?{_THEN}(?:{QUOTE})?-p{_THEN}?{_VALUE}",
    "mongo": rf"(?:sh|dump|restore|export|import)?\b(?![:/-]){_ARGUMENTS}"
    rf"-p{_THEN}(?!\d+:\d){_VALUE}",
    "redis-cli valkey-cli": rf"{_ARGUMENTS}-a{_THEN}{_VALUE}",
    "smbclient": rf"{_ARGUMENTS}-U{_THEN}?(?:{QUOTE})?[^\s%]{{1,100}}+%{_BARE}",
    # A file name comes before the user name, unless `-n` is given.
    "htpasswd": r"(?= (?:-\w+ )*?-\w*b)(?P<no_file>(?= (?:-\w+ )*?-\w*n))?(?> -\w+)++"
    rf"(?(no_file)| [\w./~$-]++) [\w.@$-]++ {_VALUE}",
    "zip": rf"{_ARGUMENTS}-P{_THEN}{_VALUE}",
    "sqlcmd": rf"{_ARGUMENTS}-P{_THEN}?{_VALUE}",
    "ldap": rf"[a-z]++{_ARGUMENTS}-w{_THEN}{_VALUE}",
    "curl": rf"{_ARGUMENTS}(?:-[a-zA-Z]{{0,4}}[uU]|--(?:proxy-)?user){_THEN}?{_USER_AND_PASSWORD}",
}
_TAKES_A_LOGIN = (
    r"(?:auth ?=|(?<=\")auth\\*\":) ?[(\[]|Auth\(|(?<=basic_)auth\(|login\("
    r"|(?:(?<=NetworkC)|(?<=PlainC)|(?<=PasswordC))redentials?\("
)
_TWO_ARGUMENTS = (
    rf"(?:{NEXT_LINE})?(?:b?{QUOTE}[^\"'\n]{{0,100}}{QUOTE}|[\w.]{{1,60}}),(?:{NEXT_LINE}| ?)"
    rf"b?{_QUOTED}(?:(?P=quote),?(?:{NEXT_LINE})?)?(?:[)\]]|\Z)"
)
_LOGS_IN = r"""(?:docker|podman|nerdctl|buildah|skopeo|registry|oras|\b(?:az|oc|cf))[\\"',\s]+\Z"""
_OF_OPENSSL = r"""-pass(?:in|out|word)?[\\"',\s]+\Z"""
_SECRET_DATA = rf"(?:data|stringData):(?={BREAK})"
_ENTRY = rf"{BREAK}++{GUTTER}[ ]++[\w.-]++: (?P<bare>[A-Za-z0-9+/]{{4,}}+={{0,2}})(?!\S)"
_REACH = 4000


def _matching(pattern: str, after: str = "") -> Callable[[bytes, int], Iterator[Range]]:
    """Make a finder whose password is the group `quoted` or `bare` of a match at the hint. The
    pattern `after` must occur in the text before the hint."""

    def find(text: bytes, place: int) -> Iterator[Range]:
        if after and not compiled(after).search(text[max(place - 200, 0) : place]):
            return
        if found := compiled(pattern).match(text, place):
            group = "quoted" if found.groupdict().get("quoted") else "bare"
            if not is_placeholder(found[group].decode(errors="replace")):
                yield found.span(group)

    return find


def _basic(text: bytes, place: int) -> Iterator[Range]:
    found = compiled(r"asic ([A-Za-z0-9+/]+=*)").match(text, place)
    if found and is_encoded_login(found[1].decode()):
        yield found.span(1)


def _cookies(text: bytes, place: int) -> Iterator[Range]:
    before = line_before(text, place - 1).lower().removesuffix(b"set-")
    quote = before[-1:].decode() if before.endswith((b'"', b"'")) else ""
    if quote or not before.strip():
        rest = rf"(?:(?!\\*{quote})[^\n\r\v])*" if quote else r"[^\n\r\v]*"
        if found := compiled(rf"ookie: ?((?:[\w.-]+=(?![${{])|\[redacted];){rest})").match(
            text, place
        ):
            yield found.span(1)


def _before(pattern: str) -> Callable[[bytes, int], Iterator[Range]]:
    """Make a finder whose password is the first group of a match that ends at the hint."""

    def find(text: bytes, place: int) -> Iterator[Range]:
        found = compiled(rf"{pattern}\Z").search(text, max(place - 300, 0), place)
        if found and not is_placeholder(found[1].decode(errors="replace")):
            yield found.span(1)

    return find


def _of_kubernetes(text: bytes, place: int) -> Iterator[Range]:
    """Find every value in the `data` of a Secret, which kubectl prints before the `kind`."""
    start = max(text.rfind(b"apiVersion:", max(place - _REACH, 0), place), place - _REACH, 0)
    end = compiled(r"apiVersion:|kind: ").search(text, place + 1, place + _REACH)
    data = compiled(rf"(?<![a-z]){_SECRET_DATA}")
    if found := data.search(text, start, end.start() if end else place + _REACH):
        while found := compiled(_ENTRY).match(text, found.end()):
            if line_before(text, found.start("bare")).strip() == b"kind:":
                return
            yield found.span("bare")


def _of_a_web_key(text: bytes, place: int) -> Iterator[Range]:
    """Find the private members of a JSON Web Key."""
    start = max(text.rfind(b"{", max(place - _REACH, 0), place), place - _REACH, 0)
    end = text.find(b"}", place, place + _REACH)
    members = compiled(rf"{QUOTE}(?:d[pq]?|p|qi?|k){QUOTE}: ?{QUOTE}([\w-]{{20,}})")
    for found in members.finditer(text, start, end if end > 0 else place + _REACH):
        yield found.span(1)


RULES = (
    SecretRule(
        ("://", ":\\/", ":\\\\/"),
        r":[\\/]++(?:[^\s/@]{1,700}@|hooks\.|discord|[\w-]+\.webhook\.)",
        _matching(
            rf"://(?:[^\s:/@]{{0,200}}:{_NO_VARIABLE}(?=[^\s/\"']{{1,500}}@)"
            r"|(?=[A-Za-z0-9]{32,200}@)"
            r"|(?P<hook>hooks\.slack\.com/(?:services|workflows|triggers)/"
            r"|discord(?:app)?\.com/api/webhooks/|[\w-]+\.webhook\.office\.com/webhookb2/))"
            r"(?P<bare>(?(hook)[\w/@-]{30,}|[^\s/\"']{1,500}(?=@)))"
        ),
    ),
    SecretRule(("@tcp(",), "", _before(rf"(?<!\w)\w++:{_NO_VARIABLE}([^\s\"':]++)")),
    SecretRule(
        ("earer ", "EARER "),
        r".{6}[\w.~+/=%\\-]{20}",
        _matching(rf"(?i:earer (?![a-z_.]+\d?[a-z_.]*\b(?!\d)))(?P<bare>{OPAQUE})"),
    ),
    SecretRule(("asic ",), r".{5}[a-z]{0,3}[A-Z\d][\w+/\\]{7}", _basic),
    SecretRule(("ookie:",), r".{6} ?(?:[\w.-]+=|\[redacted];)", _cookies),
    *(
        SecretRule((program,), _HAS_A_FLAG, _matching(program + rest))
        for programs, rest in _PROGRAMS.items()
        for program in programs.split()
    ),
    SecretRule(
        (" -u ", "--user "),
        r"\s?\S+ [^\s:]{1,100}:",
        _matching(
            r"\s?\S+ [\"']?[\w.@-]{1,100}:(?![${<%*\[]|(?:[a-z]+|\d+)\b)"
            r"(?P<bare>[^\s\"'\\]{6,500})"
        ),
    ),
    SecretRule(
        ("login",),
        rf"login[ \"'\\]{_HAS_A_FLAG}",
        _matching(rf"login{_ARGUMENTS}-p{_THEN}{_VALUE}", after=_LOGS_IN),
    ),
    SecretRule(
        ("--password-stdin", "sudo -S"),
        "",
        _before(r"""echo (?:-n )?\\*["']?([^\s"'\\]++)\\*["']? ?\|[^|\n\r\v]*"""),
    ),
    SecretRule(
        ("auth=", "auth ", 'auth"', "auth\\", "Auth(", "auth(", "login(", "redential"),
        _TAKES_A_LOGIN,
        _matching(rf"(?:{_TAKES_A_LOGIN}){_TWO_ARGUMENTS}"),
    ),
    SecretRule(
        ("IDENTIFIED ", "identified "),
        r"(?i:\w+ (?:with \S+ )?by )",
        _matching(
            rf"(?:IDENTIFIED (?:WITH \S+ )?BY (?:PASSWORD |(?!RANDOM))"
            rf"|identified (?:with \S+ )?by (?={QUOTE}))"
            rf"(?:{_QUOTED}|(?P<bare>[\w$#]{{3,}}))",
            after=r"(?i)\b(?:user|grant|role|link) ",
        ),
    ),
    SecretRule(
        (":543", ":6432:", ":6543:", ":*:"),  # .pgpass
        r":(?:\d{4}|\*):[\w*-]++:[\w*.@-]++:",
        _matching(
            r"(?::\*){0,2}:(?:\d{4}|\*):[\w*-]++:[\w*.@-]++:"
            r"(?P<bare>(?>(?:[^\s\"':\\]|\\+:){3,500}))(?!:)"
        ),
    ),
    SecretRule(
        ("pass:",), r"(?<=[\w'\"] )|(?<=[\"'])", _matching(rf"pass:{_BARE}", after=_OF_OPENSSL)
    ),
    SecretRule(("PASSWORD FOR ",), "", _matching(rf"PASSWORD FOR \S+ ?= ?{_QUOTED}")),
    SecretRule(
        ("getConnection(",),
        r"[^,)]{1,300},",
        _matching(rf"getConnection\([^,\n]{{1,300}}+, ?{_TWO_ARGUMENTS}"),
    ),
    SecretRule(
        ("chpasswd",), "", _before(r"""echo \\*["']?\w++:([^\s"'\\]++)\\*["']? ?\| ?(?:sudo )?""")
    ),
    SecretRule(("kty",), r"(?<=[\"'])kty[\\\"']++:", _of_a_web_key),
    SecretRule(("kind: Secret",), r".{12}(?![A-Za-z])", _of_kubernetes),
)
