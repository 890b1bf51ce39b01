import json
import os
import shutil
import subprocess
import tomllib

import pytest
import yaml

from pytest_agentproof.agent import launchers
from pytest_agentproof.agent.install import AGENTS, install_agent
from pytest_agentproof.errors import Unreadable

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs links and a POSIX shell")


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("agent", AGENTS)
def test_a_second_run_changes_nothing(tmp_path, agent):
    first = install_agent(tmp_path, agent)
    written = contents(tmp_path)
    assert sorted(line.split()[1].rstrip(",") for line in first if line.startswith("Wrote")) == sorted(written)
    assert sum(line.startswith("Kept") for line in install_agent(tmp_path, agent)) == len(written)
    assert contents(tmp_path) == written


@pytest.mark.parametrize(
    "before",
    [
        "# Nothing yet",
        "build: make  # ours\n",
        "{build: make}",
        "policy:\n    # strict\n    confirm: 2\nbuild: make\n",
        "policy: {confirm: 2}\n",
        "policy:\n  # confirm: 2\nbuild: make\n",
        "policy: {ask_to_compare: false}\n",
    ],
)
def test_the_policy_gains_one_key_and_keeps_its_comments(tmp_path, before):
    settings, old = write(tmp_path / "contracts/agentproof.yaml", before), yaml.safe_load(before) or {}
    assert "require_proof" in "".join(install_agent(tmp_path, "codex"))
    assert yaml.safe_load(settings.read_text()) == old | {
        "policy": {"ask_to_compare": True} | (old.get("policy") or {})
    }
    assert settings.read_text().count("#") == before.count("#")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_nothing_that_was_there_is_lost(tmp_path, encoding):
    theirs = {"hooks": [{"type": "command", "command": "say fertig ✓"}]}
    text = json.dumps({"model": "x", "hooks": {"Stop": [theirs]}}, indent="\t", ensure_ascii=False)
    settings = write(tmp_path / ".claude/settings.json", text.replace("\n", "\r\n").encode(encoding))
    servers = write(tmp_path / ".mcp.json", '{"mcpServers": {"db": {"command": "db"}}}')
    notes = write(tmp_path / "AGENTS.md", b"Caf\xe9 rules\r\nBe brief.")
    install_agent(tmp_path, "claude-code")

    text = settings.read_bytes().decode(encoding)
    assert text.startswith('{\r\n\t"model": "x",\r\n')
    kept, ours = json.loads(text)["hooks"]["Stop"]
    assert (kept, ours["hooks"][0]["command"]) == (theirs, "agentproof hook claude-code")
    assert list(json.loads(servers.read_text())["mcpServers"]) == ["db", "agentproof"]
    assert notes.read_bytes().startswith(b"Caf\xe9 rules\r\nBe brief.\r\n\r\n<!-- agentproof -->\r\n")
    assert (tmp_path / "CLAUDE.md").read_text() == "@AGENTS.md\n"


@pytest.mark.parametrize(
    "before",
    [
        '# Mine\nmodel = "x"  # the best\n',
        '[mcp_servers.db]\ncommand = "db"\n\n[other]\na = 1\n\n[mcp_servers.web]\ncommand = "web"\n',
        'mcp_servers.db.command = "db"\nmodel = "x"\n',
    ],
)
def test_codexs_config_keeps_its_comments_and_tables(tmp_path, before):
    config = write(tmp_path / ".codex/config.toml", before)
    install_agent(tmp_path, "codex")
    after = tomllib.loads(config.read_text())
    assert after["mcp_servers"].pop("agentproof")["args"] == ["mcp"]
    assert after == {"mcp_servers": {}} | tomllib.loads(before)
    assert config.read_text().count("#") == before.count("#")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n  // mine\n  "a": 1}', r"mcp.json:2:3: .*no comments"),
        ("[]", "no JSON object"),
        ('{"mcpServers": []}', "'mcpServers' is not a mapping"),
        ('{"a": 1, "a": 2}', "'a' is there twice"),
    ],
)
def test_one_file_that_cannot_be_merged_leaves_all_as_they_were(tmp_path, content, cause):
    write(tmp_path / ".cursor/mcp.json", content)
    with pytest.raises(Unreadable, match=cause):
        install_agent(tmp_path, "cursor")
    assert contents(tmp_path) == {".cursor/mcp.json": content.encode()}


def test_an_inline_table_of_servers_is_left_alone(tmp_path):
    write(tmp_path / ".codex/config.toml", 'mcp_servers = { db = { command = "db" } }\n')
    with pytest.raises(Unreadable, match=r"config.toml: mcp_servers is an inline table.*\[mcp_servers\]"):
        install_agent(tmp_path, "codex")


@posix_only
def test_links_and_permissions_stay(tmp_path):
    write(tmp_path / "CLAUDE.md", "Be brief.\n").chmod(0o600)
    (tmp_path / "AGENTS.md").symlink_to("CLAUDE.md")
    install_agent(tmp_path, "claude-code")
    text = (tmp_path / "CLAUDE.md").read_text()
    assert ((tmp_path / "AGENTS.md").is_symlink(), (tmp_path / "CLAUDE.md").stat().st_mode & 0o777) == (True, 0o600)
    assert ("Proving a change" in text, "@AGENTS.md" in text) == (True, False)


@pytest.fixture
def checkouts(workspace, monkeypatch):
    """A project with its own environment, and the same project in a new worktree, which has none."""
    root, other = workspace.root / "services/shop", workspace.outside / "other"
    workspace.write({".gitignore": "my $env/\n", "services/shop/app.py": ""}).commit()
    workspace.git("worktree", "add", "-q", "--detach", str(other))
    for program in ("bin/agentproof", "Scripts/agentproof.exe"):
        write(root / "my $env" / program, '#!/bin/sh\necho "ours $*"\n').chmod(0o755)
    monkeypatch.setattr(launchers.sysconfig, "get_path", lambda _: str(root / "my $env/bin"))
    return root, other / "services/shop"


@posix_only
@pytest.mark.parametrize("agent", AGENTS)
def test_the_projects_environment_is_found_without_activating_it_even_from_a_worktree(workspace, checkouts, agent):
    root = checkouts[0]
    hooks = json.loads((root / install_agent(root, agent)[0].split()[1].rstrip(",")).read_text())["hooks"]
    assert install_agent(root, agent)[0].startswith("Kept")
    [entry] = hooks.get("Stop") or hooks["stop"]
    server = launchers.Launcher.within(root).server(agent)
    for folder in checkouts:
        how = {"cwd": folder, "env": workspace.env | {"CLAUDE_PROJECT_DIR": str(folder)}, "text": True}
        assert (
            subprocess.check_output(entry.get("hooks", [entry])[0]["command"], shell=True, **how)
            == f"ours hook {agent}\n"
        )
        words = [word.replace("${workspaceFolder}", ".") for word in (server["command"], *server["args"])]
        assert subprocess.check_output(words, **how) == "ours mcp --root .\n"


@posix_only
@pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell")
def test_the_windows_hook_is_a_powershell_command(workspace, checkouts):
    command = launchers.Launcher.within(checkouts[0]).hook("codex")["commandWindows"]
    env = workspace.env | {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    for folder in checkouts:
        assert (
            subprocess.check_output(["pwsh", "-NoProfile", "-Command", command], cwd=folder, env=env)
            == b"ours hook codex\n"
        )
