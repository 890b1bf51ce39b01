"""Reading agentproof.yaml, and finding the mistakes that no single key shows."""

from pytest_agentproof.contract.given import Given, parse_given, with_states
from pytest_agentproof.contract.reading import documents_in
from pytest_agentproof.contract.scope import Scope
from pytest_agentproof.contract.settings import Config, Settings
from pytest_agentproof.contract.shapes import Vocabulary, keep_spelling, validate
from pytest_agentproof.contract.source import Mistake, MistakeList, Node, Span
from pytest_agentproof.contract.steps import Step, name_mistakes, parse_steps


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
    resets: tuple[Step, ...] = ()
    for process in (process for process in processes if "reset" in process):
        with problems.part():
            resets += parse_steps(process["reset"], vocabulary, "reset")
    with problems.part():
        config = validate(Config, node)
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
