"""How an instance's processes find and trust its stubs."""

import json
import os
import ssl
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_agentproof.contract.settings import Process
from pytest_agentproof.runtime.commands import require_for_side
from pytest_agentproof.runtime.network import HOST
from pytest_agentproof.runtime.proxy import Proxy

if TYPE_CHECKING:
    from pytest_agentproof.runtime.confinement.limits import Confinement
_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE")


class Authority:
    def __init__(self, folder: Path) -> None:
        import certifi
        import trustme

        self._authority = trustme.CA()
        self.file = folder / "authority.pem"
        self.file.write_bytes(self._authority.cert_pem.bytes())
        usual = {**dict.fromkeys(_BUNDLE_VARIABLES, certifi.where()), "NODE_EXTRA_CA_CERTS": ""}
        trusted = {name: _file_in(name) or _file_in("SSL_CERT_FILE") or default for name, default in usual.items()}
        bundles = {source: folder / f"trusted{n}.pem" for n, source in enumerate(set(trusted.values()))}
        for source, bundle in bundles.items():
            bundle.write_bytes(b"\n".join(Path(each).read_bytes() for each in (source, self.file) if each))
        self.env = {name: str(bundles[source]) for name, source in trusted.items()}
        """Variables that add this authority to those that were already trusted."""

    def context_for(self, hosts: Iterable[str]) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert(*hosts, "localhost", HOST).configure_cert(context)
        return context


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
        require_for_side("apps", "trustme", "A stub for mail or with 'hosts'")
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


def _file_in(variable: str) -> str:
    name = os.environ.get(variable, "")
    return name if Path(name).is_file() else ""
