"""What stored results depend on, besides the events: our code, the prices and the rules."""

from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64


class Fingerprint(NamedTuple):
    """Three digests. When one changes, results that depend on it or on a later one are stale."""

    release: str
    prices: str
    rules: str

    @classmethod
    def of(cls, prices: Path | None, rules: Path | None) -> "Fingerprint":
        """Takes the user's own file of prices and folder of rules."""
        listed = _sources("genai_prices", "*.py")
        own_rules = sorted(rules.glob("*.sql")) if rules else []
        return cls(_release(), _digest([*listed, *filter(None, [prices])]), _digest(own_rules))


@cache
def _release() -> str:
    """A digest of the code itself, since a checkout changes without a new version."""
    ours = [
        path
        for package in ("agents_devtools_collector", "agents_devtools_protocol")
        for pattern in ("**/*.py", "sql/**/*.sql")
        for path in _sources(package, pattern)
    ]
    return _digest(ours)


def _sources(package: str, pattern: str) -> list[Path]:
    spec = find_spec(package)
    return sorted(Path(spec.origin).parent.glob(pattern)) if spec and spec.origin else []


def _digest(paths: Iterable[Path]) -> str:
    digest = xxh3_64()
    for path in paths:
        digest.update(path.name.encode(errors="replace"))
        try:
            digest.update(path.read_bytes())
        except OSError:  # whoever uses the file reports that
            digest.update(b"unreadable")
    return digest.hexdigest()
