"""What every action that speaks HTTP shares: the way to a host, the contract's headers and its cookies."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pytest_agentproof.drivers.failure import ActionFailed
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.runtime import network

if TYPE_CHECKING:
    import httpx


@contextmanager
def exchanging(scene: Scene, url: str) -> Iterator[None]:
    """Wrap a request: share cookies with the open page, and turn httpx's errors into failed actions."""
    import httpx

    if scene.instance.has_app and scene.is_foreign(url):
        raise scene.foreign_error("The contract", url)
    scene.instance.require_reachable(url)
    if url.startswith("https:") and network.local_port(url) == scene.instance.ports["app"]:
        scene.instance.require_right_scheme()
    if scene.opened_tab:
        scene.opened_tab.give_cookies()
    elif not scene.will_open_page and "cookies" in scene.given:
        _set_given_cookies(scene)
    try:
        yield
    except httpx.TimeoutException:
        raise ActionFailed(f"No whole reply came within {scene.timeout:g} s. Raise the step's 'timeout'.") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ActionFailed(f"The request failed: {str(error) or type(error).__name__}") from None
    finally:
        if scene.opened_tab:
            scene.opened_tab.take_cookies()


def is_ours(scene: Scene, url: str) -> bool:
    """Whether this run started the server at the URL. Any certificate is accepted from such a server."""
    return network.local_port(url) in scene.instance.ports.values()


@contextmanager
def client_for(scene: Scene, url: str) -> Iterator["httpx.Client"]:
    import httpx

    scene.instance.require_reachable(url)
    is_local, proxy = network.local_port(url) is not None, scene.instance.proxy
    client = functools.partial(httpx.Client, cookies=scene.cookies, timeout=scene.timeout)
    if is_local and (url.startswith("http:") or is_ours(scene, url)):
        yield client(transport=_loopback_transport(), trust_env=False)
        return
    is_stubbed = proxy and proxy.stub_for(urlsplit(url).hostname)
    # Proxy variables must not capture loopback traffic.
    with client(proxy=proxy.url, verify=False) if proxy and is_stubbed else client(trust_env=not is_local) as opened:
        yield opened


@functools.cache
def _loopback_transport() -> "httpx.HTTPTransport":
    import httpx

    # No connection is kept: an idle one would hold a single-threaded server while the browser waits.
    return httpx.HTTPTransport(verify=False, limits=httpx.Limits(max_keepalive_connections=0))


def headers_for(scene: Scene, url: str, own: Mapping[str, str]) -> dict[str, str]:
    """`given.headers` and the step's own, by names in lower case."""
    given = scene.start.headers if scene.given and scene.on_app(url) else {}
    return {name.lower(): value for name, value in (*given.items(), *own.items())}


def add_cookies(request: "httpx.Request", scene: Scene, *, stated: bool) -> None:
    """Add Secure cookies to a request. httpx withholds them on loopback, since its copy of the jar loses our policy."""
    import httpx

    if not stated and any(cookie.secure for cookie in scene.cookies):
        request.headers.pop("cookie", None)
        httpx.Cookies(scene.cookies).set_cookie_header(request)


def _set_given_cookies(scene: Scene) -> None:
    """Put each of `given.cookies` into the jar once, as soon as its variables are saved."""
    import httpx

    host = httpx.URL(scene.url).host
    host = f"[{host}]" if ":" in host else host
    for name, value in scene.start.cookies.items():
        if name not in scene.cookies_given:
            scene.cookies_given.add(name)
            httpx.Cookies(scene.cookies).set(name, value, domain=host if "." in host else f"{host}.local")
