"""Find the installed pytest plugins that extend this one. `agentproof check` turns pytest's own loading off."""

import json
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from pytest_agentproof.installation import DISTRIBUTION


def extension_modules(checkout: Path | None) -> list[str]:
    """Return the plugins that depend on this package.

    One installed from the checkout is the patch's, and is left out.
    """
    return sorted(
        {
            entry.module
            for entry in metadata.entry_points(group="pytest11")
            if entry.dist
            and not entry.module.startswith("pytest_agentproof.")
            and _extends_us(entry.dist)
            and not (checkout and _is_from(entry.dist, checkout))
        }
    )


def _extends_us(distribution: metadata.Distribution) -> bool:
    if not (lines := [line for line in distribution.requires or () if "agentproof" in line.lower()]):
        return False
    from packaging.requirements import Requirement  # slow to import
    from packaging.utils import canonicalize_name

    names = {canonicalize_name(Requirement(line).name) for line in lines}
    return DISTRIBUTION in names


def _is_from(distribution: metadata.Distribution, checkout: Path) -> bool:
    from urllib.request import url2pathname  # slow to import

    address = urlsplit(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))
    place = Path(str(distribution.locate_file(""))).resolve()
    if address.scheme == "file" and Path(url2pathname(address.path)).resolve().is_relative_to(checkout):
        return True
    return place.is_relative_to(checkout) and place.name not in ("site-packages", "dist-packages")
