"""`received`: what a stub service was sent."""

from typing import Any
from urllib.parse import parse_qs, urlsplit

from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.scalars import AlwaysText
from pytest_agentproof.contract.shapes import Text
from pytest_agentproof.drivers import mail
from pytest_agentproof.drivers.action import Action, Observed
from pytest_agentproof.drivers.observing import Headers, as_json
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.record.steps import Output
from pytest_agentproof.runtime import servers
from pytest_agentproof.runtime.commands import SideError


class Received(Action):
    """The requests or the mails that a stub has had since the contract began."""

    key = "received"
    example = "{received: payments}"
    observes = ("requests", "messages")
    runs_in_copy = False

    received: Text
    """The name of a stub service."""

    def perform(self, scene: Scene) -> Observed:
        service = scene.instance.services.get(self.received)
        if service is None or service.server is None or service.spec.stub is None:
            raise SideError(
                f"No stub '{self.received}' runs on this side. It must be under 'services' in its settings."
            )
        if isinstance(service.server, servers.Server):
            return {"requests": [_observed(request) for request in list(service.server.received)]}
        messages = [mail.decoded(each) for each in list(service.server.received)]
        shown = "\n\n".join(map(mail.as_shown, messages))
        scene.evidence = Output(command=f"received {self.received}", stdout=shown or "No mail.")
        return {"messages": messages}


def _observed(request: servers.StubRequest) -> dict[str, Any]:
    target, text = urlsplit(request.target), request.body.decode(errors="replace")
    is_form = "x-www-form-urlencoded" in request.headers.get("content-type", "")
    return {
        "method": request.method,
        "path": target.path,
        "query": _fields(target.query),
        "headers": Headers(request.headers),
        "body": AlwaysText(text),
        **({} if (document := as_json(text)) is MISSING else {"json": document}),
        **({"form": _fields(text)} if is_form else {}),
    }


def _fields(encoded: str) -> dict[str, Any]:
    fields = {name: list(map(AlwaysText, values)) for name, values in parse_qs(encoded, keep_blank_values=True).items()}
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


ACTIONS = (Received,)
