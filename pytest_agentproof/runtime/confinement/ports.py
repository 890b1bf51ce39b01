"""Which local ports belong to confined processes, or to the stubs that were started for them."""

import contextlib
from collections.abc import Iterator

_LISTENING = "0A"


class Ports:
    def __init__(self) -> None:
        self.sockets: set[str] = set()
        """The inodes of the sockets that confined processes have used."""
        self._own: set[tuple[str, int]] = set()

    def admit(self, port: int) -> None:
        self._own.add(("tcp", port))

    def is_own(self, protocol: str, port: int) -> bool | None:
        """Whether the port belongs to this run. None if nothing holds it."""
        if (protocol, port) not in self._own:
            if not (holders := set(_holders(protocol, port))):
                return None
            if not holders <= self.sockets:
                return False
            self._own.add((protocol, port))  # the kernel's table is too slow to read for every connection
        return True


def _holders(protocol: str, port: int) -> Iterator[str]:
    for version in ("", "6"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/net/{protocol}{version}", encoding="ascii") as table:
            next(table)
            for fields in map(str.split, table):
                address, state, inode = fields[1], fields[3], fields[9]
                if address.endswith(f":{port:04X}") and (protocol == "udp" or state == _LISTENING):
                    yield inode
