"""`received`: the requests or mails that a stub service was sent, decoded as their reader would see them."""

import email
import email.policy
import re
from email.message import EmailMessage
from email.utils import parseaddr
from html.parser import HTMLParser
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.scalars import AlwaysText
from pytest_agentproof.contract.shapes import Text
from pytest_agentproof.drivers.action import Action, Observed
from pytest_agentproof.drivers.observing import Headers, as_json
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.record.steps import Output
from pytest_agentproof.runtime import servers
from pytest_agentproof.runtime.commands import SideError, as_lines

if TYPE_CHECKING:  # it needs an extra
    from pytest_agentproof.runtime.smtp import Mail

_ADDRESS = re.compile(r"""https?://[^\s<>"]*[^\s<>"'.,;:!?)\]]""")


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
            return {"requests": [_decoded_request(request) for request in list(service.server.received)]}
        messages = [_decoded_mail(each) for each in list(service.server.received)]
        shown = "\n\n".join(map(_mail_as_shown, messages))
        scene.evidence = Output(command=f"received {self.received}", stdout=shown or "No mail.")
        return {"messages": messages}


def _decoded_request(request: servers.StubRequest) -> dict[str, Any]:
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


def _decoded_mail(mail: "Mail") -> dict[str, Any]:
    message = email.message_from_bytes(mail.content, policy=email.policy.default)
    bodies = {name: message.get_body([kind]) for name, kind in (("text", "plain"), ("html", "html"))}
    texts = {name: _text(body) for name, body in bodies.items() if isinstance(body, EmailMessage)}
    links = [*_ADDRESS.findall(texts.get("text", "")), *_Anchors(texts.get("html", "")).links]
    others = (part for part in message.walk() if not part.is_multipart() and part not in bodies.values())
    return {
        "from": parseaddr(str(message.get("from", mail.sender)))[1],
        "to": mail.recipients,  # of the envelope, so with Cc and Bcc
        "subject": AlwaysText(message.get("subject", "")),
        **texts,
        "links": list(dict.fromkeys(links)),
        "attachments": [_attachment(part) for part in others],
        "headers": Headers({name: str(value) for name, value in message.items()}),
    }


def _mail_as_shown(message: dict[str, Any]) -> str:
    head = [f"From: {message['from']}", f"To: {', '.join(message['to'])}", f"Subject: {message['subject']}"]
    head += [f"Attached: {each['filename']} ({each['size']:,} bytes)" for each in message["attachments"]]
    return "\n".join([*head, "", message.get("text") or message.get("html", "")])


def _content(part: EmailMessage) -> bytes:
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _text(part: EmailMessage) -> AlwaysText:
    try:
        text = _content(part).decode(part.get_content_charset("utf-8"), errors="replace")
    except LookupError:  # a charset that nobody knows
        return AlwaysText(as_lines(_content(part)))
    return AlwaysText(text.replace("\r\n", "\n").removesuffix("\n"))


def _attachment(part: EmailMessage) -> dict[str, Any]:
    about = {"filename": part.get_filename(), "content_type": part.get_content_type(), "size": len(_content(part))}
    return about | {"body": _text(part)}


class _Anchors(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.links: list[str] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (target := dict(attrs).get("href")) and not target.startswith(("#", "mailto:", "tel:")):
            self.links.append(target.strip())
