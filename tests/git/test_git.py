"""Git as people have it: each side is exactly its tree, and the user's repository is only read."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.base import choose_base
from pytest_agentproof.git.location import locate
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.copy_folder import CopyFolder
from tests.runtime.sides import contents, digest, run

ODD_NAMES = ["wide\u3000space", "tab\t", "Icon\r"]
ODD_NAMES += ["with space", "é 日本語", "-rf", "a\nb", 'quote"d', "*", ":(glob)x", "back\\slash", os.fsdecode(b"\xff")]


def files_of(side):
    found = {str(path.relative_to(side.top)): content for path, content in contents(side.top).items()}
    return {name: content for name, content in found.items() if ".git" not in name}


def make_library(workspace):
    library = workspace.outside / "library"
    workspace.git("init", "-q", str(library))
    (library / "lib.txt").write_text("1")
    workspace.git("-C", str(library), "add", ".")
    workspace.git("-C", str(library), "commit", "-qm", "Start")
    return library


@pytest.fixture
def with_submodule(workspace):
    workspace.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(make_library(workspace)), "a/lib")
    return workspace.commit()


def test_after_is_the_working_tree_and_the_repository_is_not_written(workspace, sides):
    workspace.write({".gitignore": "ignored\n", **dict.fromkeys(["staged", "unstaged", "removed", "hidden"], "old")})
    workspace.commit().write({"staged": "new"}).git("add", "staged")
    workspace.git("update-index", "--assume-unchanged", "hidden")
    workspace.git("update-index", "--split-index")
    workspace.write({"removed": None, **dict.fromkeys(["unstaged", "untracked", "ignored", "hidden"], "new")})
    theirs = contents(workspace.root)
    assert files_of(sides.after()) == dict.fromkeys(["staged", "unstaged", "untracked", "hidden"], b"new")
    assert files_of(sides.before()) == dict.fromkeys(["staged", "unstaged", "removed", "hidden"], b"old")
    assert contents(workspace.root) == theirs
    tree = sides.repository.working_tree()
    workspace.git("update-index", "--no-assume-unchanged", "hidden")
    assert tree == workspace.commit().git("rev-parse", "HEAD^{tree}")


def test_odd_names_links_modes_and_export_ignore_survive(workspace, sides):
    workspace.write({".gitattributes": "* export-ignore\n", "tool": "#!/bin/sh\necho ran\n"})
    (workspace.root / "tool").chmod(0o755)
    (workspace.root / "link").symlink_to("tool")
    (workspace.root / "dangling").symlink_to("nowhere")
    workspace.write(dict.fromkeys(ODD_NAMES, "old")).commit().write(dict.fromkeys(ODD_NAMES, "new"))
    (workspace.root / "tool").chmod(0o644)
    before, after = sides.before(), sides.after()
    assert [{files_of(side)[name] for name in ODD_NAMES} for side in (before, after)] == [{b"old"}, {b"new"}]
    assert run(before, "./link").stdout == "ran"
    assert not os.access(after.top / "tool", os.X_OK)
    assert (after.top / "dangling").is_symlink()
    changes = sides.repository.changes(before.spec.tree, after.spec.tree)
    assert {change.path for change in changes} == {"tool", *ODD_NAMES}
    impossible = ["../outside", "/absolute", "nul\0", "\ud800", "absent\n"]
    assert Tree(sides.repository, after.spec.tree).read([*impossible, *ODD_NAMES]) == dict.fromkeys(ODD_NAMES, b"new")


def test_line_ends_follow_the_checkouts_rules_even_in_a_copy_that_is_reused(workspace, sides):
    workspace.write({"a.txt": "a\n"}).commit()

    def written():
        with sides.after() as side:
            return files_of(side)["a.txt"]

    assert written() == b"a\n"
    workspace.git("config", "core.autocrlf", "true")
    workspace.write({"a.txt": b"a\r\n"})
    assert sides.repository.working_tree() == workspace.git("rev-parse", "HEAD^{tree}")
    assert written() == b"a\r\n"
    workspace.write({".gitattributes": "*.txt text eol=lf\n"})
    assert written() == b"a\n"


def test_a_filter_that_keeps_its_key_in_the_repository_works(workspace, sides):
    cipher = 'tr a-z "$(cat "$(git rev-parse --git-dir)/key")"'
    workspace.write({".git/key": "n-za-m", ".gitattributes": "secret filter=rot\n", "secret": "plain"})
    for way in ("clean", "smudge"):
        workspace.git("config", f"filter.rot.{way}", cipher)
    assert workspace.commit().git("cat-file", "blob", "HEAD:secret") == "cynva"
    assert files_of(sides.before())["secret"] == b"plain"


def test_a_copy_is_a_repository_and_nothing_done_in_it_reaches_the_next_run(workspace, sides):
    workspace.write({"a": "old", "b": "old"}).commit().git("tag", "v1")
    theirs = contents(workspace.root)
    with sides.before() as side:
        assert run(side, "git", "describe", "--tags", "--dirty").stdout == "v1"
        mess = "git update-index --skip-worktree a; echo new > a; rm b; mkdir b; touch b/c; git add b; git commit -qm x"
        run(side, "sh", "-c", f"{mess}; touch .git/index.lock")
    again = sides.before()
    assert (again.top, files_of(again)) == (side.top, {"a": b"old", "b": b"old"})
    assert run(again, "git", "status", "--porcelain").stdout == ""
    assert contents(workspace.root) == theirs


@pytest.mark.parametrize("damage", ["index", "index.lock"])
def test_a_copy_that_a_killed_run_left_is_made_again_with_its_setup(workspace, sides, damage):
    workspace.write({"a": "old"}).commit()
    with sides.before("setup: touch installed") as side:
        (side.top / ".git/agentproof" / damage).write_text("half")
    assert files_of(sides.before("setup: touch installed")) == {"a": b"old", "installed": b""}


def test_a_linked_worktree_with_a_detached_head(workspace, sides):
    workspace.write({"a": "old"}).commit().git("worktree", "add", "-q", "--detach", "../linked")
    workspace.write({"a": "the main checkout's"})
    workspace.root = workspace.outside / "linked"
    workspace.write({"a": "new"})
    assert (files_of(sides.before()), files_of(sides.after())) == ({"a": b"old"}, {"a": b"new"})


def test_worktrees_and_empty_repositories_inside_the_checkout_are_no_part_of_the_patch(workspace, sides):
    workspace.commit().git("worktree", "add", "-q", ".agents/one")
    workspace.git("init", "-q", "scratch")
    assert sides.repository.working_tree() == workspace.git("rev-parse", "HEAD^{tree}")


def test_installed_packages_that_nobody_ignored_are_no_part_of_the_patch(workspace, sides):
    workspace.write({"fixtures/node_modules/tracked.js": ""}).commit()
    installed = ["env/pyvenv.cfg", "env/lib/a.py", "a/conda/conda-meta/history", "a/node_modules/b/node_modules/c.js"]
    patch = ["a/new.js", "envelope.py", "my_node_modules/new.js", "fixtures/node_modules/new.js", "pyvenv.cfg"]
    workspace.write(dict.fromkeys([*installed, "node_modules/d.js", *patch], ""))
    repository = sides.repository
    assert {change.path for change in repository.changes("HEAD", repository.working_tree())} == set(patch)


def test_an_untracked_clone_inside_the_checkout_comes_along(workspace, sides):
    workspace.commit().git("clone", "-q", str(make_library(workspace)), "vendor")
    workspace.write({"vendor/lib.txt": "2"})
    assert files_of(sides.after()) == {"vendor/lib.txt": b"2"}


def test_uncommitted_work_in_a_submodule_is_part_of_the_patch(with_submodule, sides):
    theirs = contents(with_submodule.write({"a/lib/lib.txt": "2", "a/lib/new.txt": "3"}).root)
    before, after = sides.before(), sides.after()
    assert files_of(before) == {"a/lib/lib.txt": b"1"}
    assert files_of(after) == {"a/lib/lib.txt": b"2", "a/lib/new.txt": b"3"}
    changes = sides.repository.changes(before.spec.tree, after.spec.tree)
    assert [change.path for change in changes] == ["a/lib", "a/lib/lib.txt", "a/lib/new.txt"]
    assert contents(with_submodule.root) == theirs


def test_the_base_keeps_a_submodule_that_the_patch_removes_or_is_unknown(with_submodule, sides):
    with_submodule.git("rm", "-q", "a/lib")
    assert files_of(sides.before()) == {"a/lib/lib.txt": b"1"}
    shutil.rmtree(with_submodule.root / ".git/modules")
    with pytest.raises(SideError, match="git submodule update --init"):
        sides.before()


def test_a_submodule_that_was_never_checked_out_stays_empty(with_submodule, sides):
    with_submodule.git("clone", "-q", ".", "../clone")
    with_submodule.root = with_submodule.outside / "clone"
    assert list((sides.after().top / "a/lib").iterdir()) == []


def test_large_files_come_from_the_local_store_and_a_missing_version_is_named(workspace, sides):
    def pointer(content):
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest(content)}\nsize {len(content)}\n"

    oid = digest("model")
    stored = f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"
    pointers = {"here.bin": pointer("model"), "unfetched.bin": pointer("other")}
    workspace.write({".gitattributes": "*.bin filter=lfs -text\n", stored: "model", **pointers}).commit()
    assert files_of(sides.before()) == {"here.bin": b"model", "unfetched.bin": pointer("other").encode()}
    workspace.write({"unfetched.bin": "a later version"})
    with pytest.raises(SideError, match=r"unfetched\.bin is not here\. Run: git lfs fetch"):
        sides.before()


def test_a_sparse_partial_clone_gets_whole_sides(workspace, sides):
    workspace.write({"in/a": "old", "out/b": "far"}).commit().git("config", "uploadpack.allowFilter", "true")
    workspace.git("clone", "-q", "--filter=blob:none", "--sparse", workspace.root.as_uri(), "../clone")
    workspace.root = workspace.outside / "clone"
    workspace.git("sparse-checkout", "set", "in")
    theirs = contents(workspace.write({"in/a": "new"}).root)
    assert files_of(sides.after()) == {"in/a": b"new", "out/b": b"far"}
    assert contents(workspace.root) == theirs


def test_a_repository_with_sha256_ids(workspace, sides):
    shutil.rmtree(workspace.root / ".git")
    workspace.git("init", "-q", "--object-format=sha256")
    workspace.write({"a": "old"}).commit().write({"a": "new"})
    assert run(sides.after(), "git", "status", "--porcelain").stdout == "M  a"


def test_the_variables_of_a_git_hook_reach_neither_our_git_nor_the_apps(workspace, sides, monkeypatch):
    theirs = contents(workspace.write({"a.txt": "old"}).commit().root)
    monkeypatch.setenv("GIT_DIR", str(workspace.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(workspace.root / ".git/index"))
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    side = sides.after()
    run(side, "sh", "-c", "touch b && git add b && git commit -qm Mess")
    assert list(sides.repository.files(side.spec.tree, ":(glob)*.txt")) == ["a.txt"]
    assert contents(workspace.root) == theirs


def test_a_default_branch_of_any_name_is_known_by_its_first_commit(workspace, sides):
    start = workspace.commit().git("rev-parse", "HEAD")
    workspace.git("branch", "--move", "live/shop")
    workspace.git("switch", "-qc", "fix")
    base = choose_base(sides.repository, None, workspace.commit().git("rev-parse", "HEAD"), {})
    assert (base.commit, base.reason) == (start, "merge base with live/shop")


def test_no_repository_and_no_commit_each_get_the_command_that_mends_it(workspace, sides):
    with pytest.raises(WrongUsage, match=r"no commit yet.*git add -A && git commit"):
        sides.before()
    with pytest.raises(WrongUsage, match=r"not in a git repository.*git init"):
        Repository.around(workspace.outside)


def test_conflicts_are_refused_and_a_resolved_merge_is_compared_with_what_it_brings(workspace, sides):
    workspace.write({"a": "start"}).commit().git("branch", "feature")
    main = workspace.write({"a": "main"}).commit().git("rev-parse", "HEAD")
    workspace.git("switch", "-q", "feature")
    workspace.write({"a": "feature"}).commit()
    with pytest.raises(subprocess.CalledProcessError):
        workspace.git("merge", "-q", "main")
    with pytest.raises(WrongUsage, match=r"a has conflicts.*git merge --abort"):
        sides.after()
    workspace.write({"a": "both"}).git("add", "a")
    assert choose_base(sides.repository, None, sides.repository.head, {}).commit == main


def test_in_ci_an_empty_submodule_is_refused_unless_the_base_does_without(with_submodule, sides, monkeypatch):
    monkeypatch.setenv("CI", "true")
    assert locate(sides.repository, with_submodule.root, base="HEAD")
    with_submodule.git("clone", "-q", ".", "../clone")
    with_submodule.root = root = with_submodule.outside / "clone"
    with_submodule.git("config", "-f", ".gitmodules", "submodule.a/lib.update", "none")
    with pytest.raises(WrongUsage, match="a/lib is empty"):
        locate(Repository.around(root), root, base="HEAD")
    with_submodule.commit()
    assert locate(Repository.around(root), root, base="HEAD")


@pytest.mark.parametrize("damage", [b"", b"\xff" * 40])
def test_a_damaged_cache_is_rebuilt(workspace, sides, damage):
    workspace.write({"a.txt": "1"}).commit().write({"a.txt": "2"})
    with CopyFolder.lease(sides.repository, "after") as folder:
        folder.check_out(sides.repository.working_tree(), sides.repository.head)
    for file in filter(Path.is_file, sides.repository.cache.rglob("*")):
        file.chmod(0o600)
        file.write_bytes(damage)
    repository = Repository.around(workspace.root)
    with CopyFolder.lease(repository, "after") as folder:
        folder.check_out(repository.working_tree(), repository.head)
        assert (folder.top / "a.txt").read_text() == "2"


@pytest.mark.parametrize(("text", "folder"), [("openapi: 3.1.0", "proofs"), ("requirement: It works.", "contracts")])
def test_a_patch_may_leave_a_contracts_folder_only_if_it_is_someone_elses(workspace, sides, text, folder):
    workspace.write({"contracts/a.yaml": text}).commit().write({"pytest.ini": "[pytest]\nagentproof_dir = proofs\n"})
    assert locate(sides.repository, workspace.root, base="HEAD").after_folder == folder
