"""Keep an archive in a local folder or in an S3 bucket."""

import contextlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from agents_devtools_collector.base.errors import InputError

# obstore uses a source of credentials only if all of its variables are set.
_SOURCES_OF_CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID",),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)
_TRUE = ("1", "true", "on", "yes", "y")
_SILENCE = timedelta(seconds=10)
_LONGEST_REQUEST = timedelta(minutes=2)


class StoreError(InputError):
    """`is_outage` is true if the store gave no proper answer, and false if it refused."""

    def __init__(self, message: str, is_outage: bool = False) -> None:
        super().__init__(message)
        self.is_outage = is_outage


def open_store(url: str) -> "_Folder | _Bucket":
    """Raises InputError. Both stores have the same methods, and each method raises StoreError."""
    scheme = url.partition("://")[0] if "://" in url else ""
    if scheme == "s3":
        return _Bucket(url)
    if scheme not in ("", "file"):
        raise InputError(f"An archive is a folder or s3://BUCKET/PREFIX, and not {scheme}://….")
    return _Folder(Path(url2pathname(urlsplit(url).path) if scheme else url))


def check_credentials(url: str, environment: Mapping[str, str]) -> None:
    """Raises InputError if obstore would fall back on a cloud machine's metadata service."""
    is_unsigned = environment.get("AWS_SKIP_SIGNATURE", "").lower() in _TRUE
    if is_unsigned or any(all(map(environment.get, one)) for one in _SOURCES_OF_CREDENTIALS):
        return
    for first, *others in _SOURCES_OF_CREDENTIALS:
        if environment.get(first):
            raise InputError(f"There are no credentials for {url}: {first} needs {others[0]}.")
    raise InputError(
        f"There are no credentials for {url}. Set AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL for a store other than Amazon's."
    )


class _Folder:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self.url = str(self._root)

    def check_writable(self) -> None:
        with self._explained():
            self._root.mkdir(0o700, parents=True, exist_ok=True)
            probe = self._root / f".probe-{uuid.uuid4().hex}"
            probe.touch()
            probe.unlink()

    def put(self, key: str, source: Path) -> None:
        """Store a file atomically."""
        target = self._root / key
        draft = target.with_name(f".{target.stem}.part")
        with self._explained():
            self._root.stat()  # fails if a network share is unmounted, so we do not recreate it
            target.parent.mkdir(parents=True, exist_ok=True)
            with source.open("rb") as content, draft.open("wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)

    def folders(self) -> list[str]:
        with self._explained():
            return [path.name for path in self._root.iterdir() if path.is_dir()]

    def files(self, folder: str) -> dict[str, int]:
        """Return the size of each key below `folder`."""

        def fail(error: OSError) -> None:
            raise error

        with self._explained():
            walk = os.walk(self._root / folder, onerror=fail)
            paths = (Path(at, name) for at, _, names in walk for name in names if name[0] != ".")
            return {one.relative_to(self._root).as_posix(): one.stat().st_size for one in paths}

    def fetch(self, key: str, copy: Path) -> Path:
        return self._root / key

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot use the archive {self.url}: {error.strerror}.") from None


class _Bucket:
    def __init__(self, url: str) -> None:
        if find_spec("obstore") is None:
            raise InputError("An archive on S3 needs the extra `s3`: pip install obstore")
        from obstore.store import S3Store

        bucket, _, prefix = url.removeprefix("s3://").rstrip("/").partition("/")
        if not re.fullmatch(r"[\w.-]+", bucket):
            raise InputError("Write s3://BUCKET/PREFIX, and give keys in the AWS_* variables.")
        self.url = url.rstrip("/")
        check_credentials(self.url, os.environ)
        with self._explained():
            self._store = S3Store(
                bucket,
                prefix=prefix or None,
                client_options={
                    "allow_http": True,  # applies only if the user's endpoint says http://
                    "read_timeout": _SILENCE,
                    "timeout": _LONGEST_REQUEST,
                },
                retry_config={"max_retries": 2, "retry_timeout": _SILENCE},
            )

    def check_writable(self) -> None:
        self.folders()  # list first, since some stores create a misspelt bucket at the first write
        probe = f".probe-{uuid.uuid4().hex}"
        with self._explained():
            self._store.put(probe, b"")
        with contextlib.suppress(StoreError), self._explained():  # deleting may be forbidden
            self._store.delete(probe)

    def put(self, key: str, source: Path) -> None:
        with self._explained():
            # A killed collector would leave the parts of a multipart upload behind, at a cost.
            self._store.put(key, source, use_multipart=False)

    def folders(self) -> list[str]:
        with self._explained():
            found = self._store.list_with_delimiter()["common_prefixes"]
        return [one.rstrip("/").rpartition("/")[2] for one in found]

    def files(self, folder: str) -> dict[str, int]:
        with self._explained():
            return {one["path"]: one["size"] for page in self._store.list(folder) for one in page}

    def fetch(self, key: str, copy: Path) -> Path:
        """Return a local path to the file. Only a bucket needs `copy`."""
        with self._explained():
            copy.write_bytes(self._store.get(key).bytes())
        return copy

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            text = str(error).partition("\n\nDebug source")[0]
            reported = re.search(r"<Code>(.*?)</Code>.*?<Message>(.*?)</Message>", text, re.S)
            brief = re.sub(r"^Generic.*Error performing \w+ (\w+://[^/\s]+).*? - ", r"\1: ", text)
            cause = (
                f"{reported[2].rstrip('.')} ({reported[1]})"
                if reported
                else " ".join(brief.split())[:500]
            )
            cause = cause.replace("HTTP error: error sending request", "it does not answer")
            is_refusal = bool(re.search(r"status code: (3|40)\d", text))
            if "redirect without LOCATION" in text:
                cause, is_refusal = "the bucket is in another region. Set AWS_REGION", True
            raise StoreError(
                f"Cannot use the archive {self.url}: {cause}.", not is_refusal
            ) from None
