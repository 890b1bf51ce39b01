"""Loading a file of contracts or the settings, and finding every mistake in it."""

from collections.abc import Iterator

from pytest_agentproof.contract import matchers
from pytest_agentproof.contract.given import Given, parse_given, with_states
from pytest_agentproof.contract.model import Contract, Header, identifier
from pytest_agentproof.contract.project import stem_of
from pytest_agentproof.contract.reading import documents_in
from pytest_agentproof.contract.scalars import as_text
from pytest_agentproof.contract.scope import Scope
from pytest_agentproof.contract.settings import Config, Policy, Settings
from pytest_agentproof.contract.shapes import Vocabulary, Wrong, keep_spelling, kind_of, validate
from pytest_agentproof.contract.source import Mistake, MistakeList, Node, Span, blank_mistakes, suggestion
from pytest_agentproof.contract.steps import NAME, Step, name_mistakes, parse_steps
from pytest_agentproof.contract.variables import has_placeholder, sole_name


def load_contracts(content: bytes, file: str, settings: Settings | None, vocabulary: Vocabulary) -> list[Contract]:
    """Load a file's contracts. If the settings are unreadable (None), the checks that need them are skipped."""
    contracts = []
    with documents_in(content, file) as documents:
        nodes = [node for document in documents for node in document.entries()]
        problems = MistakeList()
        for node in nodes:
            with problems.part():
                contracts.append(_contract(node, settings, vocabulary, alone=len(nodes) == 1))
        problems.finish()
    return contracts


def _contract(node: Node, settings: Settings | None, vocabulary: Vocabulary, *, alone: bool) -> Contract:
    if not isinstance(node.value, dict) or not node.keys.keys() & set(Header.key_names()):
        fix = "a contract has requirement, when and then; other files belong in the data/ folder"
        if isinstance(node.value, dict):
            fix += "\nif this folder is for something else, name another as agentproof_dir in pytest's configuration"
        found = "a mapping of something else" if isinstance(node.value, dict) else kind_of(node.value)
        raise Mistake(node.at, f"expected a contract, and this is {found}", fix)
    node = node.only(key for key in node.keys if node.value[key] is not None or key not in _MAY_BE_EMPTY)
    problems = MistakeList()
    given = Given()
    when: tuple[Step, ...] = ()
    with problems.part():
        header = validate(Header, node)
        name = header.id or _default_id(node, alone=alone)
    with problems.part():
        given = parse_given(node["given"], vocabulary, "given") if "given" in node else given
    with problems.part():
        when = parse_steps(node["when"], vocabulary, "when", node.parts.get("then")) if "when" in node else ()
    if problems.found and settings:
        problems.found += _never_defined(node, settings)
    problems.finish()
    if not when:
        raise Mistake(node["when"].at, "'when' has no step", "add an action, such as goto: / or run: …")
    contract = Contract(
        id=name,
        requirement=header.requirement,
        at=node.at._replace(width=1),
        given=given,
        start=with_states(given, settings.states) if settings else given,
        when=when,
        variables=header.cases,
        source=header.source,
        must_fix=header.intent == "fix",
        pending=header.pending,
        tags=header.tags,
    )
    if not any(step.stated for step in (*given.steps, *when)):
        example = (*when[-1].action.observes, "title")[0]
        raise Mistake(node.keys["when"], "this contract checks nothing", f"add 'then:', such as then: {{{example}: …}}")
    if settings:
        problems.found += _variable_mistakes(contract, node, settings)
        problems.found += [*_stub_mistakes(contract, settings), *_clock_mistakes(contract, settings)]
    problems.finish()
    return contract


_MAY_BE_EMPTY = ("given", "tags", "source", "cases")


def _default_id(node: Node, *, alone: bool) -> str:
    if not alone:
        raise Mistake(node.at, "this file holds several contracts, so each needs an 'id'", "add 'id:'")
    try:
        return identifier(stem_of(node.at.file))
    except Wrong as wrong:
        raise Mistake(node.at, f"the file's name is the contract's id, and {wrong.problem}", "add 'id:'") from None


def _variable_mistakes(contract: Contract, node: Node, settings: Settings) -> list[Mistake]:
    cases = list(node["cases"].parts.values()) if "cases" in node else []
    in_cases = list(dict.fromkeys(name for case in cases for name in case.keys))
    scope = Scope([*contract.start.fixtures, *in_cases], settings.config.services)
    found = [m for text, at, late in contract.start.texts if not late for m in scope.mistakes_in(text, at)]
    found += scope.mistakes_in_steps(contract.steps)
    found += [m for text, at, late in contract.start.texts if late for m in scope.mistakes_in(text, at)]
    used = {name.partition(".")[0] for name in contract.names}
    expected = {sole_name(check.expected) for step in contract.steps for check in step.stated}
    for case in cases:
        found += [*name_mistakes(case), *blank_mistakes(case)]
        lacking = [name for name in in_cases if name in used and name not in case]
        found += [Mistake(case.at, f"this case does not define '{name}'", "add it") for name in lacking]
        found += [m for name in case.keys if name in expected for m in matchers.mistakes_in(case[name])]
    return found


def _never_defined(node: Node, settings: Settings) -> list[Mistake]:
    """Find the variables that nothing defines, in a contract whose steps could not be parsed."""
    holders = [node, *([settings.node] if settings.node else [])]
    scope = Scope((name for holder in holders for name in _definitions(holder)), settings.config.services)
    return [m for text, at in node.only(("given", "when", "then")).texts() for m in scope.mistakes_in(text, at)]


def _definitions(node: Node) -> Iterator[str]:
    for key, part in node.parts.items():
        if key in ("save", "cases", "fixtures"):
            yield from (text for text, _ in part.texts() if NAME.fullmatch(text))
        else:
            yield from _definitions(part)


def _stub_mistakes(contract: Contract, settings: Settings) -> Iterator[Mistake]:
    stubs = {name: service for name, service in settings.config.services.items() if service.stub is not None}
    for step in (step for step in contract.steps if step.action.key == "received"):
        if (name := as_text(step.arguments["received"])) in stubs:
            has, lacks = ("messages", "requests") if stubs[name].stub == "smtp" else ("requests", "messages")
            for check in (check for check in step.stated if check.subject == lacks):
                yield Mistake(check.at, f"the stub '{name}' receives no {lacks}", f"check '{has}'")
        elif not has_placeholder(name):
            yield Mistake(step.at, f"there is no stub '{name}'", suggestion(name, stubs) or "add it under 'services'")


def _clock_mistakes(contract: Contract, settings: Settings) -> Iterator[Mistake]:
    if not (settings.config.app.clock or contract.uses_page):
        for step in (step for step in contract.steps if step.action.key == "advance"):
            yield Mistake(step.at, "there is no clock to move", "set `clock: true` under 'app' in the settings")


def load_settings(content: bytes, file: str, vocabulary: Vocabulary) -> Settings:
    with documents_in(content, file) as documents:
        if len(documents) > 1:
            raise Mistake(documents[1].at, "the settings must be a single YAML document", "remove the --- line above")
        return _settings(_without_empty_keys(documents[0]) if documents else Node({}, Span(file)), vocabulary)


def _settings(node: Node, vocabulary: Vocabulary) -> Settings:
    services = _named(node, "services")
    processes = [*services.values(), *node.only(["app"]).parts.values()]
    for process in processes:
        keep_spelling(process, ["env"])
    problems = MistakeList()
    states = _states(_named(node, "states"), vocabulary, problems)
    misplaced = [key for key in node.keys if key in Policy.key_names()]
    problems.found += [Mistake(node.keys[key], f"'{key}' is a policy", "put it under 'policy:'") for key in misplaced]
    resets: tuple[Step, ...] = ()
    for process in (process for process in processes if "reset" in process):
        with problems.part():
            resets += parse_steps(process["reset"], vocabulary, "reset")
    with problems.part():
        config = validate(Config, node.without(*misplaced) if misplaced else node)
        problems.found += _service_mistakes(node, config)
    running = Scope([], services, hint="each name under 'services' defines NAME.port and NAME.url")
    building = Scope([], [], hint="nothing has been started at this point")
    building.built_in = ["root"]
    parts = [(building, node.only(["setup", "build", "python", "suites"])), (running, node.only(["database"]))]
    for scope, part in [*parts, *((running, process.without("reset")) for process in processes)]:
        problems.found += [mistake for text, at in part.texts() for mistake in scope.mistakes_in(text, at)]
    problems.found += running.mistakes_in_steps(resets)
    problems.finish()
    return Settings(config, states, resets, node)


def _named(node: Node, key: str) -> dict[str, Node]:
    return {name: node[key][name] for name in node[key].keys} if key in node else {}


def _states(written: dict[str, Node], vocabulary: Vocabulary, problems: MistakeList) -> dict[str, Given]:
    states = {}
    for name, node in written.items():
        with problems.part():
            states[name] = parse_given(node, vocabulary, f"states.{name}")
    for state in states.values() if len(states) == len(written) else ():
        with problems.part():
            with_states(state, states)
    return states


def _without_empty_keys(node: Node) -> Node:
    """Drop keys with no value, such as one whose entries are all commented out."""
    if not isinstance(node.value, dict):
        return node
    node = node.only(key for key in node.keys if node.value[key] is not None)
    for key in (key for key in ("app", "policy", "timeouts") if key in node):
        node.parts[key] = _without_empty_keys(node[key])
        node.value[key] = node[key].value
    return node


def _service_mistakes(node: Node, config: Config) -> list[Mistake]:
    if not config.services:
        return []
    found = name_mistakes(node["services"])
    owners: dict[str, str] = {}
    for name, at in node["services"].keys.items():
        if name == "app":
            found.append(Mistake(at, "'app' is the app's own name", "choose another"))
        elif not config.services[name].runs:
            found.append(Mistake(at, f"nothing starts the service '{name}'", "add start, static or stub"))
        elif config.services[name].clock:
            found.append(
                Mistake(at, "'clock' is a key of the app", "move it there; it then applies to the services too")
            )
        for host in config.services[name].hosts:
            if (owner := owners.setdefault(host, name)) != name:
                found.append(Mistake(at, f"the stub '{owner}' has the host {host} already", "keep it in one"))
    return found
