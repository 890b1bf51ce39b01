"""How an instance's processes find and trust its stubs."""

import json
import ssl
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_agentproof.contract.settings import Process
from pytest_agentproof.runtime.certificates import Authority
from pytest_agentproof.runtime.commands import require_apps_extra
from pytest_agentproof.runtime.proxy import Proxy

if TYPE_CHECKING:
    from pytest_agentproof.runtime.confinement.limits import Confinement


class Stubs:
    def __init__(
        self,
        processes: Mapping[str, Process],
        ports: Mapping[str, int],
        folder: Path,
        confinement: "Confinement | None",
    ) -> None:
        self._folder = folder
        self._hosts = {host: ports[name] for name, spec in processes.items() for host in spec.hosts}
        self._takes_mail = any(spec.stub == "smtp" for spec in processes.values())
        self.proxy = Proxy(self._hosts, confinement) if self._hosts or confinement else None

    @cached_property
    def _authority(self) -> Authority:
        require_apps_extra("trustme", "A stub for mail or with 'hosts'")
        return Authority(self._folder)

    def tls_for(self, hosts: Iterable[str]) -> ssl.SSLContext:
        return self._authority.context_for(hosts)

    @cached_property
    def env(self) -> dict[str, str]:
        if not self.proxy or not self._hosts:
            return self._authority.env if self._takes_mail else {}
        files = {"authority": str(self._authority.file), "bundle": self._authority.env["CURL_CA_BUNDLE"]}
        for_probes = json.dumps({"ports": self.proxy.ports, **files})
        return self._authority.env | self.proxy.env | {"AGENTPROOF_HOSTS": for_probes}

    def close(self) -> None:
        proxy, self.proxy = self.proxy, None
        if proxy:
            proxy.close()
