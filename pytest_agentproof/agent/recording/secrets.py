"""Keeping credentials out of a recording. Each is replaced by a mark that names the variable it came from."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from pytest_agentproof.agent.recording.wire.rewriting import Rewriter

_SECRET_NAME = re.compile(
    r"(^|[-_])(key|api_?key|token|secret|password|passwd|credentials?|authorization|auth|sig|signature)$", re.IGNORECASE
)
_MARK = re.compile(r"\[secret:(\w+)\]")
_UNNAMED = "[secret]"
# Headers are kept by name, since any other may hold a credential or an account's id.
_KEPT = re.compile(
    r"content-(type|encoding)|user-agent|anthropic-(version|beta)|openai-(beta|processing-ms)|(x-)?request-id"
    r"|x-should-retry|retry-after(-ms)?|x-claude-code-agent-id"
)


class Secrets:
    """Knows the environment's secrets, and learns those that requests and the command line show."""

    def __init__(self, environment: Mapping[str, str], found: Iterable[str] = ()) -> None:
        """`found` are the secrets that a proof would mask too, such as those of an env file that the agent reads."""
        self._environment = dict(environment)
        self._marks: dict[str, str] = {}
        self.hider = Rewriter(self.hide)
        for name, value in environment.items():
            if _SECRET_NAME.search(name) and not value.startswith(("/", "~")):
                self._learn(value, [name])
        for secret in found:
            self._learn(secret, [name for name, value in environment.items() if value == secret])

    def hide(self, text: str) -> str:
        for secret, mark in self._marks.items():
            text = text.replace(secret, mark)
        return text

    def reveal(self, text: str) -> str:
        """Replace each mark with today's value of the variable that it names."""
        return _MARK.sub(lambda mark: self._environment.get(mark[1], mark[0]), text)

    def learn_from(self, target: str, headers: Mapping[str, str]) -> tuple[str, ...]:
        """Learn a request's credentials, and return the names of the variables that hold them."""
        named = [*headers.items(), *((name, unquote(value)) for name, value in _query(target))]
        values = [value.rpartition(" ")[2] for name, value in named if _SECRET_NAME.search(name)]
        for cookie in headers.get("cookie", "").split(";"):
            self._learn(cookie.partition("=")[2].strip(), [])
        holders = {value: [name for name, held in self._environment.items() if held == value] for value in values}
        for value, names in holders.items():
            self._learn(value, names)
        # A key such as `test` is also the value of variables that have nothing to do with it.
        held = ((name, value) for value, names in holders.items() for name in names)
        return tuple(name for name, value in held if value in self._marks or _SECRET_NAME.search(name))

    def target(self, target: str) -> str:
        path, mark, _ = target.partition("?")
        pairs = [(name, _UNNAMED if _SECRET_NAME.search(name) else value) for name, value in _query(target)]
        return self.hide(path + mark + "&".join(f"{name}={value}" for name, value in pairs))

    def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        return {name: self.hide(value) for name, value in headers.items() if _KEPT.fullmatch(name)}

    def command(self, argv: Iterable[str]) -> tuple[str, ...]:
        """Mask `--api-key VALUE`, `--api-key=VALUE` and `API_KEY=VALUE`, also inside a shell's script."""
        argv = tuple(argv)
        for option, assignment, value in re.findall(
            r"(?:(?<!\S)(-[\w-]+)[ =]|(\w+)=)(?=['\"]?([^\s'\"]+))", " ".join(argv)
        ):
            if _SECRET_NAME.search(option or assignment) and not value.startswith(("/", "~", ".", "$", "-")):
                self._learn(value, [])
        return tuple(map(self.hide, argv))

    def _learn(self, secret: str, names: list[str]) -> None:
        # A local server's key is often a plain word, and masking `ollama` would garble the conversation.
        if secret in self._marks or len(secret) < (16 if secret.isalpha() else 8):
            return
        mark = f"[secret:{names[0]}]" if names and names[0].isidentifier() else _UNNAMED
        # The longest first, since one may hold another. A new dict, since another thread may be reading.
        self._marks = dict(sorted({**self._marks, secret: mark}.items(), key=lambda item: -len(item[0])))


def _query(target: str) -> list[tuple[str, str]]:
    return [pair.partition("=")[::2] for pair in target.partition("?")[2].split("&") if pair]
