"""Tell whether the other end of a loopback connection belongs to our own OS user."""

import os
import sys
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

Address = tuple[str, int]


def is_own_user(peer: Address, own: Address) -> bool:
    """True also where the system does not tell. It takes milliseconds, so remember the answer."""
    return _by_table(peer, own) if sys.platform == "linux" else by_processes(peer, own)


def _by_table(peer: Address, own: Address) -> bool:
    """psutil would not do here: a browser's sandbox hides its sockets, even from its own user."""
    rows = []
    for name in ("tcp", "tcp6"):
        with suppress(OSError):
            rows += Path("/proc/net", name).read_text().splitlines()[1:]
    wanted = [(_plain(ip_address(host)), port) for host, port in (peer, own)]
    for row in rows:
        if f":{peer[1]:04X} " in row:
            _, local, remote, *_, user, _, inode = row.split()[:10]
            # A socket that has been closed has no inode, and seems to be root's.
            if [_parsed(local), _parsed(remote)] == wanted and inode != "0":
                return int(user) == os.geteuid()
    return not rows


def by_processes(peer: Address, own: Address) -> bool:
    import psutil

    user = psutil.Process().username()
    for process in psutil.process_iter(["username"]):
        with suppress(psutil.Error):
            found = process.net_connections("tcp") if process.info["username"] == user else []
            if any((one.laddr, one.raddr) == (peer, own) for one in found):
                return True
    return False


def _parsed(written: str) -> tuple[IPv4Address | IPv6Address, int]:
    host, _, port = written.partition(":")
    words = (int(host[at : at + 8], 16) for at in range(0, len(host), 8))
    packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
    return _plain(ip_address(packed)), int(port, 16)


def _plain(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    return getattr(address, "ipv4_mapped", None) or address
