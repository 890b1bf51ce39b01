"""The only two addresses to which the proxy sends anything."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Self
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from pytest_agentproof.agent.recording.exchange import ModelRequest
from pytest_agentproof.errors import WrongUsage

# The SDKs read the first name of each, and LiteLLM also reads the second.
ANTHROPIC_VARIABLES = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE")
OPENAI_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE")


@dataclass(frozen=True)
class Upstreams:
    anthropic: str = "https://api.anthropic.com"
    openai: str = "https://api.openai.com/v1"

    @classmethod
    def choose(cls, option: str | None, environment: Mapping[str, str]) -> Self:
        """Use `--upstream`, or else the addresses that the agent would have used without the proxy."""
        if option is not None:
            return cls(*[_checked(option, "--upstream")] * 2)
        chosen = {
            provider: _checked(environment[name], name)
            for provider, names in (("anthropic", ANTHROPIC_VARIABLES), ("openai", OPENAI_VARIABLES))
            for name in reversed(names)
            if environment.get(name)
        }
        return cls(**chosen)

    def url_for(self, request: ModelRequest) -> str | None:
        """The request's upstream URL, or None if the provider is in doubt: no provider may get another's key."""
        if request.is_anthropic:
            return self.anthropic.removesuffix("/v1/messages").removesuffix("/v1") + request.target
        if request.target.startswith("/v1/"):
            # A base URL with a path stands for /v1, as it does in the SDK.
            return self.openai + (request.target.removeprefix("/v1") if urlsplit(self.openai).path else request.target)
        return self.openai + request.target if self.openai == self.anthropic else None


def _checked(url: str, source: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or any(character.isspace() for character in url):
        raise WrongUsage(f"{source} must be an http or https address, such as http://127.0.0.1:8000/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise WrongUsage(f"{source} must have no password or query, since it is stored. Give the key to the agent.")
    return url.rstrip("/")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def gateway_to(url: str) -> str | None:
    """The HTTP proxy that this machine's settings name for the address."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    return None if is_loopback(host) or proxy_bypass(host) else getproxies().get(parts.scheme)
