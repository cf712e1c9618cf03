"""Find the keys and tokens that have a recognisable format, most of them by their prefix."""

import re
from collections import Counter
from collections.abc import Iterator

from agents_devtools_collector.redaction.secret_rules import WORD_START, Range, SecretRule, compiled

_HAS_DIGIT = r"(?=[\w.-]{0,200}\d)"
_END = r"(?![\w+/])"  # otherwise the match is part of a longer base64 text
# Maps the pattern of a token's body to the prefixes that it may follow.
_BODIES = {
    rf"{_HAS_DIGIT}[\w-]{{20,}}": "sk- csk- nvapi- tvly- lsv2_ pcsk_ sk_car_ jina_ GOCSPX- "
    "sb_secret_ fo1_ fio-u- HRKU- sha256~ PMAK- xkeysib- sq0atp- sq0csp- tk-us- s-s4t2 glsa_ "
    "duffel_live_ duffel_test_ shippo_live_ shippo_test_ sgp_ tfp_ figd_ hvs. hvb. GR1348941",
    r"[\w-]{20,}": "github_pat_ gsk_ xai- AGE-SECRET-KEY-1 pypi-AgE dckr_pat_",
    r"[\w-]{20,}(?:\.\w{2,9}\b){0,2}": "glpat- gldt- glrt- glptt- glcbt- glft- glffct- glimt- "
    "glagent- gloas- glsoat-",
    r"\w{30,}": "ghp_ gho_ ghu_ ghs_ ghr_",
    r"\w{16,}": "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_",
    r"[A-Za-z0-9]{30,}": "hf_ r8_ pplx- api_org_ npm_ ntn_ lin_api_ pnu_ pul- rdme_ rubygems_ "
    "CLOJARS_ shpat_ shpca_ shppa_ shpss_ sntryu_ dop_v1_ doo_v1_ dor_v1_ p8e- ico- sbp_ whsec_",
    r"[A-Za-z0-9]{16,}": "sm_aat_ sm_pat_ sm_sat_ NRAK- NRII-",
    r"[\w-]{10,}": "xoxa- xoxb- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-1- FLWSECK- FLWSECK_TEST-",
    rf"{_HAS_DIGIT}[\w.=-]{{30,}}(?<!\.)": "ya29. dp.pt. dp.st. dp.sa. dp.ct. dt0c01. ATATT3 "
    "pscale_tkn_ pscale_oauth_ pscale_pw_ xoxe.",
    r"[\w+/]{30,}={0,2}": "glc_ sntrys_ ops_eyJ fm1a_ fm1r_ fm2_ bedrock-api-key- eyJrIjoi "
    "ABSKQmVk",
    rf"[A-Za-z0-9]{{50,}}{_END}": "AKCp cmVmdGtu EZAK EZTK",
    rf"[A-Za-z0-9]{{20}}{_END}": "LTAI",
    rf"[A-Za-z0-9]{{100,}}{_END}": "EAAM EAAC",
    r"[0-9a-f]{31}\b": " ".join(f"SK{digit:x}" for digit in range(16)),  # Twilio
    r"(?<![A-Za-z]-key-)[0-9a-f]{32}\b": "key-",  # Mailgun
    # In the key file that AWS offers for download, the secret follows its id.
    rf"[0-9A-Z]{{16}}\b(?:[,:][A-Za-z0-9+/]{{40}}{_END})?": "AKIA ASIA ABIA ACCA",
    rf"[\w-]{{35}}{_END}": "AIza",
    r"[0-9a-f]{32}(?:-\d)?\b": "dapi",
    r"[\w-]{16,}\.[\w-]{30,}": "SG.",
    r"[0-9A-Z]{6}(?:-[0-9A-Z]{5,11}){4,5}": "A3-",
    r"[\w-]{20,24}\.[\w-]{6}\.[\w-]{27,}": "MTA MTE MTI MTM MTQ",  # Discord
    r"[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*": "eyJ",
}
_BODY_AFTER = {start: body for body, starts in _BODIES.items() for start in starts.split()}
_STARTS = sorted(_BODY_AFTER, key=len, reverse=True)
_START = "|".join(map(re.escape, _STARTS))
# These tokens have their hint in the middle. Each has a pattern before the hint and one from it on.
_AROUND = {
    "8Q~": (r"[\w~.]{3}", r"8Q~[\w~.-]{31,34}"),  # Microsoft Entra
    "7Q~": (r"[\w~.]{3}", r"7Q~[\w~.-]{31,34}"),
    ":AA": (r"\d{8,12}", r":AA[\w-]{32,33}(?![\w+/-])"),  # Telegram
    "-us": (r"\b[0-9a-f]{32}", r"-us\d\d?\b"),  # Mailchimp
    ".atlasv1.": (r"\w{14}", r"\.atlasv1\.[\w=-]{40,}"),  # Terraform
}
_IN_BASE64 = r"(?=.*[a-z][A-Z])(?=.*\d)[\w+/-]{40}"


def _by_its_start(text: bytes, place: int) -> Iterator[Range]:
    for start in _starts_at(text, place):
        if body := compiled(_BODY_AFTER[start]).match(text, place + len(start)):
            yield place, body.end()
            return


def _starts_at(text: bytes, place: int) -> list[str]:
    before = text[max(place - 40, 0) : place]
    if before[-1:].isalnum() and before[-3:-2] != b"%":
        return []
    if compiled(_IN_BASE64).fullmatch(before) and before.count(b"/") < 4:
        return []
    # After a word and a dash, the prefix may be part of a name, as in `locale-sk-2024-...`.
    is_joined = compiled(r"(?:[A-Za-z]-|_)\Z").search(before[-2:])
    if is_joined and not compiled(r"[\w.-]{0,20}?[A-Za-z0-9]{16}").match(text, place):
        return []
    first = text[place : place + 20].decode("latin-1")
    return [start for start in _STARTS if first.startswith(start)]


def _by_its_middle(text: bytes, place: int) -> Iterator[Range]:
    for before, rest in _AROUND.values():
        if (end := compiled(rest).match(text, place)) and (
            start := compiled(rf"{before}\Z").search(text, max(place - 33, 0), place)
        ):
            yield start.start(), end.end()


def unfinished_token(text: bytes) -> int:
    """Return where a token starts in the last, maybe unfinished, word, or else the text's end."""
    word = compiled(r"[\w.~+/=:-]*").match(text[::-1])
    assert word
    hints = "|".join(re.escape(hint) for hint in _AROUND if hint != "-us")  # `-us` ends a token
    start = rf"{WORD_START}(?:{_START})|{hints}"
    found = compiled(start).search(text, len(text) - word.end())
    return found.start() if found else len(text)


# Prefixes that begin alike share a hint, since the search is fastest with few hints.
_FIRST_LETTERS = Counter(start[:4] for start in _STARTS)
_HINTS = [start[:4] if _FIRST_LETTERS[start[:4]] > 1 else start for start in _STARTS]
RULES = (
    SecretRule(_HINTS, rf"{WORD_START}[\w.~+/=\\-]{{14}}", _by_its_start),
    SecretRule(_AROUND, r"-us\d|[^-][\w.~=-]{30}", _by_its_middle),
)
