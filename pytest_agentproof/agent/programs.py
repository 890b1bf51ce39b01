"""What well-known programs do, told from the words of one simple command."""

import re
from enum import StrEnum


class Kind(StrEnum):
    """The values are worded for a finding: `no test run`, `the last push`."""

    TEST = "test run"
    BUILD = "build"
    LINT = "lint run"
    TYPES = "type check"
    BROWSER = "browser observation"
    COMMIT = "commit"
    PUSH = "push"
    PULL_REQUEST = "pull request"
    DEPLOY = "deployment"
    MIGRATION = "migration"
    READ = "read"
    EDIT = "edit"
    COMMAND = "command"
    """A whole command line, whatever it holds."""
    OPAQUE = "opaque"
    """A script or a container, which may have done anything."""
    DELEGATION = "delegation"


CHECKS = frozenset((Kind.TEST, Kind.BUILD, Kind.LINT, Kind.TYPES, Kind.BROWSER))

_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv|hatch|rye|pixi|conda|coverage) run|(?:bundle|pnpm|npm|yarn) (?:exec|dlx)"
    r"|npx|bunx|uvx|env|sudo|nice|nohup|command|exec|xvfb-run|timeout|(?:python[\d.]*|py)(?: -[uBW]\S*)* -m)"
    r"(?: (?:--(?:with|extra|group|project|directory|python|package) \S+|-\S*|\w+=\S*|\d+[smh]?))* (?=\S)"
)
_TASK_RUNNER = r"(?:npm|pnpm|yarn|bun|deno|make|just|task|rake|nx|turbo|composer|mix|poe)\b(?: \S+){0,3}? "
_INTERPRETER = r"(?:(?:python\S*|node|ruby|bash|sh) (?:\S*/)?)?"
_JVM = r"(?:mvnw?|gradlew?|sbt)\b.* :?(?:\S+:)?"
_ASKS_ONLY = re.compile(r" (?:--(?:version|help|collect-only|co|list|list-?[tT]ests|dry-run|fixtures)|-h)(?: |$)")
_INSTALLS = re.compile(r"(?:npm|pnpm|yarn|bun|composer|playwright) (?:install|i|ci|add|remove|ls|view|why)\b")
_PROGRAMS = {
    Kind.TEST: (
        r"py\.?test|unittest|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|ctest|bats|behave|cypress run|npm t",
        r"(?:cargo(?: \+\S+)?|go|dotnet|swift|bazel|flutter|dart|zig|hatch|rails|ng|playwright) (?:test|nextest)",
        r"(?:(?:python\S* \S*)?manage\.py|django-admin) test|(?:node|tsx)\b.* --test|make check",
        rf"(?:pytest_)?agentproof check|{_TASK_RUNNER}(?:test|e2e|spec)\S*|{_JVM}(?:test|verify|check)",
        rf"{_INTERPRETER}(?:(?:run[-_]?)?tests?(?:[-_]\S+)?|\S+[-_.]test)\.(?:py|[mc]?js|rb|sh)",
    ),
    Kind.TYPES: (
        "mypy|pyright|basedpyright|vue-tsc|tsc|ty check|cargo check",
        rf"{_TASK_RUNNER}(?:type-?check\S*|tsc)",
    ),
    Kind.LINT: (
        "ruff(?! format(?!.* --check))|flake8|pylint|eslint|oxlint|biome|stylelint|rubocop|golangci-lint|shellcheck",
        rf"pre-commit run|cargo clippy|go vet|(?:black|prettier)\b.* --check|{_TASK_RUNNER}lint\S*",
    ),
    Kind.BUILD: (
        "(?:cargo|go|dotnet|swift|bazel|docker|vite|next|astro|ng|uv|poetry|hatch|zig|mkdocs) build|cmake --build",
        r"build|webpack|rollup|esbuild|ninja|gcc|g\+\+|clang|javac|rustc|xcodebuild|py_compile|compileall|sphinx-build",
        rf"make(?: -\S+| \d+| all)*$|{_TASK_RUNNER}(?:build|compile)\S*|{_JVM}(?:build|compile|package|assemble)",
    ),
    Kind.BROWSER: ("playwright screenshot|(?:playwright-cli|agent-browser) (?:snapshot|screenshot|eval)",),
    Kind.COMMIT: (r"git(?: -[cC] \S+)* (?:commit|cherry-pick|revert|merge|am)|jj (?:commit|describe)",),
    Kind.PUSH: (r"(?:git(?: -[cC] \S+)*|jj git) push",),
    Kind.PULL_REQUEST: ("gh pr create|glab mr create",),
    Kind.DEPLOY: (
        rf"(?:fly|flyctl|netlify|wrangler|firebase|serverless|cdk|vercel) deploy|{_TASK_RUNNER}deploy\S*",
        r"deploy\S*|(?:kubectl|terraform) apply|helm (?:upgrade|install)|vercel --prod",
    ),
    Kind.MIGRATION: (
        r"alembic upgrade|(?:python\S* \S*)?manage\.py migrate|prisma migrate|rails db:migrate",
        rf"{_TASK_RUNNER}(?:db:)?migrate\S*",
    ),
    Kind.OPAQUE: (
        r"python[\d.]*|node|ruby|bash|sh|zsh|pwsh|docker|podman|ssh|xargs|gh|npm|pnpm|yarn|bun|make|just|task",
        r"mvnw?|gradlew?|\S+\.(?:sh|py|ps1|bat)",
    ),
}
"""How a command of each kind starts, in whole words. The first kind that fits applies."""
_ANY_PROGRAM = re.compile("|".join(f"(?P<{kind.name}>{'|'.join(starts)})(?: |$)" for kind, starts in _PROGRAMS.items()))
_FORMATTER = re.compile(
    r"(?:ruff format|black|isort|cargo fmt|go fmt)\b(?!.* --(?:check|diff))"
    r"|(?:ruff|eslint|prettier|biome|gofmt)\b.* (?:--fix|--write|-w)\b|git apply(?!.* --(?:check|stat))|patch -"
)
_VIEWERS = frozenset(("cat", "head", "tail", "nl", "less", "bat", "sed"))
_ONLY_LOOK = frozenset(("cd", "ls", "grep", "rg", "find", "echo", "wc", "pwd", "sort", "cat", "head", "tail"))
_IN_PLACE = re.compile(r"-[a-zA-Z]{0,3}i|--in-place")
SOME_FILES = "(files not named)"


def plain(words: list[str]) -> str:
    """The command without its launchers and its program's folder: `pytest -q` for `uv run .venv/bin/pytest -q`."""
    line = " ".join(words)[:500]
    while True:
        program, space, rest = line.partition(" ")
        line = program.replace("\\", "/").rpartition("/")[2].removesuffix(".exe") + space + rest
        if not (launcher := _LAUNCHER.match(line)):
            return line
        line = line[launcher.end() :]


def kind_of(words: list[str]) -> Kind | None:
    if words[0] in _ONLY_LOOK or words[0] in _VIEWERS:
        return None
    line = plain(words)
    if _ASKS_ONLY.search(line) or _INSTALLS.match(line):
        return None
    if found := _ANY_PROGRAM.match(line):
        return Kind[str(found.lastgroup)]
    return Kind.OPAQUE if words[0].startswith(("./", "bin/", "scripts/")) else None


def files_edited(words: list[str]) -> list[str]:
    """The files that a command is known to edit. It may edit others."""
    program = words[0]
    if program in ("sed", "perl"):
        return _operands(words)[max(1, words.count("-e")) :] if any(map(_IN_PLACE.match, words)) else []
    if program in ("tee", "rm", "mv", "cp"):
        return _operands(words)[-1 if program == "cp" else 0 :]
    return [SOME_FILES] if program not in _ONLY_LOOK and _FORMATTER.match(plain(words)) else []


def files_read(words: list[str]) -> list[str]:
    if words[0] not in _VIEWERS:
        return []
    return [name for name in _operands(words)[words[0] == "sed" :] if not name.lstrip("+").isdigit()]


def _operands(words: list[str]) -> list[str]:
    return [word for word in words[1:] if word and not word.startswith("-")]
