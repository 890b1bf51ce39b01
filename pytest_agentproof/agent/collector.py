"""Sending spans to an OTLP/HTTP endpoint."""

import base64
import json
import os
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

import httpx

from pytest_agentproof.agent.spans import Span, request_of
from pytest_agentproof.agent.timeline import Timeline
from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.installation import require_extra
from pytest_agentproof.report.plain import one_line

_BATCH_BYTES = 1_000_000  # receivers commonly refuse a few megabytes
_TRACES = "/v1/traces"
_SECONDS = 30


class NotAccepted(Refusal):
    pass


def batches(spans: Iterable[Span], timeline: Timeline) -> Iterator[dict[str, Any]]:
    batch: list[Span] = []
    size = 0
    for span in spans:
        batch.append(span)
        size += len(json.dumps(span))
        if size >= _BATCH_BYTES:
            yield request_of(batch, timeline)
            batch, size = [], 0
    if batch:
        yield request_of(batch, timeline)


def send(requests: Iterable[dict[str, Any]], endpoint: str, headers: Iterable[str]) -> str:
    """Post spans as JSON, or as protobuf if the receiver demands it. Returns the address without its secrets."""
    url = _traces_url(endpoint)
    shown = str(url.copy_with(userinfo=b"", query=None))
    as_json = True
    with httpx.Client(headers=_headers(headers), timeout=_SECONDS) as client:
        try:
            for request in requests:
                reply = client.post(url, json=request) if as_json else None
                if reply is None or reply.status_code == httpx.codes.UNSUPPORTED_MEDIA_TYPE:
                    as_json = False
                    reply = client.post(
                        url, content=_protobuf(request), headers={"Content-Type": "application/x-protobuf"}
                    )
                _confirm(reply, shown)
        except httpx.HTTPError as error:
            raise NotAccepted(f"{shown} did not answer: {error}. Check that it is running, or use --output.") from None
    return shown


def _traces_url(endpoint: str) -> httpx.URL:
    try:
        url = httpx.URL(endpoint)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise WrongUsage("--endpoint must be an http or https address, such as http://localhost:4318.")
    return url.copy_with(path=url.path.rstrip("/").removesuffix(_TRACES) + _TRACES)


def _headers(given: Iterable[str]) -> httpx.Headers:
    inherited = filter(str.strip, os.environ.get("OTEL_EXPORTER_OTLP_HEADERS", "").split(","))
    headers = httpx.Headers()
    for pair in (*map(unquote, inherited), *given):
        name, equals, value = (part.strip() for part in pair.partition("="))
        # The message leaves the value out: it is usually a key.
        if not (equals and name.replace("-", "_").isidentifier() and pair.isascii() and pair.isprintable()):
            raise WrongUsage("A header in --header or OTEL_EXPORTER_OTLP_HEADERS is not NAME=VALUE in plain ASCII.")
        headers[name] = value
    return headers


def _protobuf(request: dict[str, Any]) -> bytes:
    for module in ("opentelemetry", "opentelemetry.proto"):  # looking for the second imports the first
        require_extra("otel", module, purpose="This endpoint takes only protobuf, which")
    from google.protobuf.json_format import ParseDict  # type: ignore[import-untyped]
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    # OTLP writes ids in hexadecimal, where protobuf's own JSON has base64.
    for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span.update({key: base64.b64encode(bytes.fromhex(span[key])).decode() for key in span if key.endswith("Id")})
    return bytes(ParseDict(request, ExportTraceServiceRequest()).SerializeToString())


def _confirm(reply: httpx.Response, shown: str) -> None:
    if not reply.is_success:
        advice = "Give its key with --header." if reply.status_code in (401, 403) else "Check the address."
        raise NotAccepted(
            f"{shown} answered {reply.status_code}: {one_line(reply.text) or reply.reason_phrase}\n{advice}"
        )
    if "html" in reply.headers.get("content-type", ""):
        raise NotAccepted(f"{shown} answered with a web page, so it is not an OTLP endpoint. Check the address.")
    try:
        partly = reply.json()["partialSuccess"]
        rejected = int(partly["rejectedSpans"])
    except (ValueError, LookupError, TypeError):
        return
    if rejected:
        raise NotAccepted(f"{shown} rejected {rejected:,} spans: {one_line(str(partly.get('errorMessage', '')))}")
