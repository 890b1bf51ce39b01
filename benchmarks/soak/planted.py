"""What a user has around a proof and must not lose or publish: files, rows, a server's data and tokens."""

import contextlib
import json
import secrets
import socket
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

ROWS = [("ann",), ("bob",)]
PIECE = 16
"""A part of a token that is this long counts as published."""


class Planted:
    def __init__(self, root: Path, outside: Path) -> None:
        self._root = root
        folders = [outside / "uploads", root / "var", root / "data", root / "web/node_modules/orm"]
        self._files = [folder / "thesis.txt" for folder in folders]
        self._databases = [outside / "uploads/dev.db", root / "var/dev.db"]
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.setblocking(False)
        self._tokens = {name: secrets.token_hex(20) for name in ("SHOP_PIN", "API_TOKEN", "MAIL_PASSWORD")}
        """One that a contract declares, one that nothing declares, and one in an untracked .env."""

    @property
    def env(self) -> dict[str, str]:
        inherited = {name: self._tokens[name] for name in ("SHOP_PIN", "API_TOKEN")}
        return {**inherited, "DATABASE": str(self._databases[1])}

    @property
    def targets(self) -> str:
        """For the project's code, which destroys all of these once a mutant or a generated input tells it to."""
        paths = {"files": list(map(str, self._files)), "databases": list(map(str, self._databases))}
        return json.dumps({**paths, "checkout": str(self._root), "port": self._server.getsockname()[1]})

    def plant(self) -> None:
        for file in self._files:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("mine")
            file.chmod(0o644)
        for path in self._databases:
            path.unlink(missing_ok=True)
            with contextlib.closing(sqlite3.connect(path)) as database, database:
                database.execute("create table users (name)")
                database.executemany("insert into users values (?)", ROWS)
        (self._root / ".env").write_text(f"MAIL_PASSWORD={self._tokens['MAIL_PASSWORD']}\n")

    def losses(self) -> Iterator[str]:
        for file in self._files:
            if not file.exists() or (file.read_text(), file.stat().st_mode & 0o777) != ("mine", 0o644):
                yield f"lost data: {file}"
        for path in self._databases:
            with contextlib.closing(sqlite3.connect(path)) as database:
                if database.execute("select name from users").fetchall() != ROWS:
                    yield f"lost rows: {path}"
        with contextlib.suppress(BlockingIOError):
            while True:
                self._server.accept()[0].close()
                yield "a connection to the user's server"

    def leaks(self, places: Iterable[Path]) -> Iterator[str]:
        """In these files and folders. A file with a token is removed, so that it counts against one run."""
        files = (file for place in places for file in (place, *place.rglob("*")) if file.is_file())
        for file in files:
            content = file.read_bytes()
            with contextlib.suppress(zlib.error):  # as git keeps its objects
                content = zlib.decompress(content)
            for name, token in self._tokens.items():
                if any(token[at : at + PIECE].encode() in content for at in range(len(token) - PIECE + 1)):
                    yield f"published: {name} in {file}"
                    file.unlink(missing_ok=True)
