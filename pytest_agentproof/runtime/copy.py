"""One tree, made runnable: copied, set up and built."""

import contextlib
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from pytest_agentproof.contract.variables import Undefined, Variables
from pytest_agentproof.errors import Refusal
from pytest_agentproof.files import remove
from pytest_agentproof.git.cache import MAKE_ROOM, remedy_for
from pytest_agentproof.git.repository import SUBMODULE
from pytest_agentproof.paths import within_any
from pytest_agentproof.record.steps import Output
from pytest_agentproof.runtime import installs
from pytest_agentproof.runtime.borrowing import Borrowed, ignored_among, is_free, matching
from pytest_agentproof.runtime.commands import CommandResult, Line, SideError, run_command, tail
from pytest_agentproof.runtime.copy_folder import CopyFolder
from pytest_agentproof.runtime.copy_spec import CopySpec
from pytest_agentproof.runtime.inventory import Inventory
from pytest_agentproof.runtime.lending import Lending
from pytest_agentproof.runtime.probing import LOG_VARIABLE, Probes, own_cargo_folders, passed_on, plain_environment
from pytest_agentproof.runtime.processes import Supervisor
from pytest_agentproof.runtime.products import Products
from pytest_agentproof.runtime.provenance import Loads, Provenance
from pytest_agentproof.runtime.setup import Setup
from pytest_agentproof.runtime.shield import Shield
from pytest_agentproof.runtime.warm import WarmProcesses

_NODE_FRAME = re.compile(r"(?m)^[ \t]+at .*:\d+:\d+\)?$\n?")
_PLACED_ERROR = re.compile(r"(?im)^(?=.*error)(?=.*[:(]\d+[:,]\d+).{1,400}$")
_KEPT_OUTPUT = 20_000
_LEAST_ROOM = 2**20


class Copy:
    """Nothing is copied until `prepare`. `close` ends every process and frees the copy."""

    def __init__(self, spec: CopySpec) -> None:
        self.spec = spec
        self.settings = spec.settings
        self.config = spec.settings.config
        self.supervisor = Supervisor()
        self.tree = spec.tree
        """The tree that the copy holds now."""
        self.builds: list[Output] = []
        self.holds_prepared_state = False
        self.made: list[str] = []
        """The files and folders that `setup`, `build`, `prepare` or `copy` wrote."""
        self.installed: list[str] = []
        """The files and folders that `setup` made. Later proofs use them too."""
        self._checkout = spec.repository.top
        self._own_root = self._checkout / spec.project
        self._lock = threading.RLock()
        self._folder: CopyFolder | None = None
        self.borrowed: Borrowed | None = None
        self._lending: Lending | None = None
        self._ready = False
        self._variables: Mapping[str, str] = {}
        self._failure: SideError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.supervisor.close()
        with contextlib.suppress(OSError):
            self._remove_ignored_files()
        with contextlib.suppress(OSError):
            self._lower_shield()
        if self._folder:
            self._folder.release()

    def _remove_ignored_files(self) -> None:
        """Remove the borrowed files, which may hold secrets. The next proof copies them afresh."""
        lending, borrowed, self._lending, self.borrowed = self._lending, self.borrowed, None, None
        if lending:
            lending.withdraw_data()
        if borrowed:
            borrowed.remove_copies()
            remove(self.folder.backup)

    def _remove_secrets_at_end(self, apart: Sequence[str]) -> None:
        """Have private files removed even if the run is killed, except those in `apart`, which `setup` made."""
        private = self.spec.products.patch.mask.private_files if self.spec.products else ()
        paths = [path for path in private if not within_any(path, apart)]
        self.supervisor.remove_at_end(place / path for path in paths for place in (self.top, self.folder.backup))

    def _lower_shield(self) -> None:
        shield, self.supervisor.shield = self.supervisor.shield, None
        if shield:
            shield.close()

    def _absent_files(self) -> list[str]:
        """Return the files of the checkout's working tree that this tree lacks."""
        theirs = self.spec.products.patch.checkout_tree if self.spec.products else self.tree
        changes = self.spec.repository.changes(self.tree, theirs) if theirs != self.tree else []
        return [change.path for change in changes if change.status == "added"]

    @property
    def folder(self) -> CopyFolder:
        with self._lock:
            self._folder = self._folder or CopyFolder.lease(self.spec.repository, self.spec.role)
            return self._folder

    @cached_property
    def top(self) -> Path:
        return self.folder.top

    @cached_property
    def root(self) -> Path:
        return self.top / self.spec.project

    @property
    def python(self) -> str:
        if (named := self.config.python) is None:
            return self.spec.python
        named = self.variables.text(named)
        if Path(named).name == named:
            return shutil.which(named) or named
        # Made by setup, or else an ignored environment in the checkout.
        places = [root / Path(named).expanduser() for root in (self.root, self._own_root)]
        return os.path.normpath(places[0] if self.config.setup or places[0].exists() else places[1])

    @cached_property
    def variables(self) -> Variables:
        return Variables({"root": str(self.root)}, self.folder.relocation.variables(os.environ))

    @property
    def is_built(self) -> bool:
        return self._ready and not self._failure

    def prepare(self) -> None:
        """Check out, set up and build, once. A failure is remembered, and raised again for every contract."""
        with self._lock:
            if not self._ready and not self._failure:
                try:
                    self._build()
                    self._ready = True
                except SideError as error:
                    self._failure = error
                except (Refusal, Undefined) as error:
                    self._failure = SideError(str(error))
                except OSError as error:
                    self._failure = SideError(f"The copy could not be made: {error}. {remedy_for(error)}")
            if self._failure:
                raise SideError(str(self._failure))

    def _build(self) -> None:
        self.builds, self.tree, self._lending = [], self.spec.tree, None
        self._lower_shield()
        setup = Setup(self.spec, self.folder)
        self.borrowed = borrowed = self._to_borrow()
        self._remove_secrets_at_end(apart=setup.made)
        self.folder.check_out(self.spec.tree, self.spec.commit, keep=[*setup.made, *borrowed.mirrored])
        if not all(os.path.lexists(self.top / path) for path in setup.made):
            setup.forget()
            self.folder.check_out(self.spec.tree, self.spec.commit, keep=borrowed.mirrored)
        self.root.mkdir(parents=True, exist_ok=True)
        borrowed.bring()
        self._bring_named_paths(borrowed)
        tools = self.folder.relocation.tool_folders(self._inherited)
        self.supervisor.shield = shield = Shield(self.folder, Path(self.python), tools, self._absent_files)
        setup.run_if_due(self._run_setup)
        self._remove_secrets_at_end(apart=setup.made)
        shield.cover_environment()
        self.installed, self._borrowed = setup.made, [*setup.made, *borrowed.mirrored]
        self._install_probes()
        lending = Lending(self.spec.products, self.folder, self.tree) if self.spec.products else None
        if lending:
            lending.mark_outdated()
        log = self.new_log()
        for command in self.config.build:
            self.must_run("build", Line.of(command, self.variables), self.root, self.environment({}, log))
        if lending:
            lending.lend_code(self.python, self._run_recipe)
            self._borrowed += lending.code
        self.keep_writes()
        loads, self._lending = self.loads(log), lending
        if loads.wrong_code:
            raise SideError(f"During the build: {loads.wrong_code}")
        self._built_from = {item.name for item in loads.loaded}

    def _run_recipe(self, argv: Sequence[str], cwd: Path) -> None:
        env = {"CARGO_TARGET_DIR": str(self.folder.path / "cargo_target_dir"), **self.plain_environment()}
        self.must_run("build", Line.exactly(argv), cwd, env)

    def _withdraw_data(self) -> None:
        if self._lending:
            self._lending.withdraw_data()
        if self.supervisor.shield:
            self.supervisor.shield.refresh()

    def _to_borrow(self) -> Borrowed:
        """Return the paths to borrow: those in the settings, and the ignored ones that inherited variables name."""
        named = ignored_among(self.spec.repository, self.folder.relocation.named_by(passed_on(self._inherited)))
        link, copy = (matching(self._own_root, patterns) for patterns in (self.config.link, self.config.copy_))
        return Borrowed(self.folder, self.spec.scans, self.spec.tree, [*link, *named], copy)

    def _bring_named_paths(self, borrowed: Borrowed) -> None:
        """Borrow what tracked links lead to in the checkout, and make the folders of files that variables name."""
        relocation = self.folder.relocation
        links = (link for link in self.folder.checkout.links if link.is_symlink() and link.readlink().is_absolute())
        missed = [link.readlink() for link in links if not link.exists()]
        targets = [self._checkout / path.relative_to(self.top) for path in missed if path.is_relative_to(self.top)]
        borrowed.add(ignored_among(self.spec.repository, targets))
        folders = (path.parent for path in relocation.named_by(passed_on(self._inherited)))
        for folder in ignored_among(self.spec.repository, folders):
            if is_free(self.top, folder.relative_to(self._checkout).as_posix()):
                relocation.onto_side(folder).mkdir(parents=True)

    def renew(self, products: Products, warm: WarmProcesses) -> None:
        """Ready a copy for its next proof, which must not see what it wrote to borrowed folders."""
        earlier, self.spec = self.spec.products, replace(self.spec, products=products, warm=warm)
        was_written_to = self.is_built and self.borrowed and self.borrowed.renew_mirrors()
        if (was_written_to and self.config.build) or (earlier and earlier.unused != products.unused):
            self._ready = False
        lost_its_setup = self.is_built and self.config.setup and not self.folder.setup_stamp.exists()
        if lost_its_setup or (self.supervisor.shield and self.supervisor.shield.was_written_to):
            self._ready = False

    def switch_to(self, tree: str) -> bool:
        """Clean the copy, and make it another tree without building again. False if the build would then be stale."""
        self.prepare()
        self.undo_writes()
        changes = self.spec.repository.changes(self.tree, tree) if tree != self.tree else []
        paths = [change.path for change in changes]
        if any(SUBMODULE in (change.old.mode, change.new.mode) for change in changes) or any(
            path in self._built_from or path.endswith(".gitattributes") or within_any(path, self.made) for path in paths
        ):
            return False
        if self._lending and tree != self.spec.tree and self._lending.would_be_stale(changes):
            return False
        for path in paths:  # pytest takes bytecode for current if its source has the same size and second
            remove((self.top / path).with_name("__pycache__"))
        if changes:
            self.folder.exchange(changes)
            if self._lending:
                self._lending.follow(changes)
            self.inventory.accept()
            self.tree, self.provenance = tree, Provenance(self.inventory, self._others)
        return True

    @property
    def _inherited(self) -> Mapping[str, str]:
        return os.environ if self.spec.environ is None else self.spec.environ

    def plain_environment(self) -> dict[str, str]:
        env = plain_environment(self._inherited, Path(self.python), self.root, self.folder.relocation)
        env |= own_cargo_folders(env, self.folder.path)
        return installs.with_overlay(env, self.root) if self.config.setup else env

    def _install_probes(self) -> None:
        if not Path(self.python).exists():
            raise SideError(f"There is no interpreter at {self.python}. Fix 'python' or 'setup' in the settings.")
        self._env = self.plain_environment()
        self._others = [*self.spec.repository.worktrees(), *self.folder.siblings()]
        self.probes = Probes(self.folder, self.root, Path(self.python), self._others)
        self._env |= self.spec.lines.variables(self.probes.folder) if self.spec.lines else {}

    def _run_setup(self, command: str | Sequence[str]) -> None:
        self.must_run("setup", Line.of(command, self.variables), self.root, self.plain_environment())

    def must_run(self, purpose: str, line: Line, cwd: Path, env: Mapping[str, str]) -> None:
        done = run_command(self.supervisor, line, cwd=cwd, env=env, timeout=self.config.timeouts.build)
        stdout, stderr = (tail(text, 400, _KEPT_OUTPUT) for text in (done.stdout, done.stderr))
        self.builds.append(Output(command=line.shown, exit_code=done.exit_code, stdout=stdout, stderr=stderr))
        if not done.succeeded:
            self.require_room()
            cause = done.failure.replace("its 'timeout'", "timeouts.build") or f"It exited with {done.exit_code}."
            output = _NODE_FRAME.sub("", "\n".join(filter(None, [done.stdout, done.stderr])))
            # Reports keep the first line, and may cut the middle of a log, where a compiler has its message.
            if said := _PLACED_ERROR.search(output):
                cause += f" {said[0].strip().replace(f'{self.root}{os.sep}', '')}"
            raise SideError(f"The {purpose} command `{line.shown}` failed. {cause}\n{tail(output)}".rstrip())

    def new_log(self) -> Path:
        """Return a new file for the probes to write to."""
        log = self.supervisor.folder() / "loaded"
        log.touch()
        return log

    def environment(self, extra: Mapping[str, str], log: Path) -> dict[str, str]:
        env = {**self._env, **self._variables, **extra, LOG_VARIABLE: str(log)}
        if self.supervisor.shield and not self.supervisor.confinement:  # a confinement notes its own refusals
            env |= self.supervisor.shield.variables()
        return self.probes.added_to(env)

    @contextlib.contextmanager
    def with_variables(self, variables: Mapping[str, str]) -> Iterator[None]:
        """Add variables for every process that starts meanwhile."""
        earlier, self._variables = self._variables, {**self._variables, **variables}
        try:
            yield
        finally:
            self._variables = earlier

    def loads(self, log: Path) -> Loads:
        loads = self.provenance.of_processes(log, finds_other_code=self._finds_other_code)
        wrong_builds = list(self._lending.wrong_builds(loads, self.tree)) if self._lending else []
        return loads._replace(wrong_code=next(iter(wrong_builds), loads.wrong_code))

    def _finds_other_code(self, python: str) -> bool:
        """Whether this interpreter, under -I or -E, would find some other version of the project."""
        interpreter = self.root / python if Path(python).name != python else Path(self.python)
        if self.supervisor.shield and self.supervisor.shield.brings_probes_to(interpreter):
            return False
        if not interpreter.is_relative_to(self.top) and installs.has_any(interpreter, self.probes.distributions):
            return True
        return installs.leads_to_any(interpreter, self._others)

    def was_written_to(self) -> bool:
        return bool(self.inventory.differences())

    def keep_writes(self) -> None:
        """Take the copy as it is now for the state that every contract starts from."""
        self._withdraw_data()
        made = self.config.build or self.config.setup or (self.borrowed and self.borrowed.copied) or self.builds
        self.inventory = Inventory(self.top, self._borrowed)
        self.provenance = Provenance(self.inventory, self._others)
        checkout = self.folder.checkout
        written = [*checkout.untracked(), *checkout.modified()] if made else []
        ours = {*self._borrowed, *(link.relative_to(self.top).as_posix() for link in checkout.links)}
        self.made = [path for path in written if path not in ours and not path.endswith("__pycache__")]
        self.inventory.back_up(self.folder.backup, self.made)

    def undo_writes(self) -> bool:
        """Undo all writes. Nothing may be running. Return False if that took a new build, which loses kept writes."""
        try:
            self._withdraw_data()
            self.inventory.undo(self.folder.restore)
        except (Refusal, OSError):  # neither git nor the backup has what was changed
            self.build_again()
            return False
        return True

    def build_again(self) -> None:
        self._ready, self.holds_prepared_state, tree = False, False, self.tree
        if not self.switch_to(tree):
            raise SideError("The copy could not be cleaned. Run again.")

    def require_room(self) -> None:
        """Refuse a full disk, on which the probes fall silent and an app fails for reasons that are not the patch's."""
        for folder in (self.folder.path, Path(tempfile.gettempdir())):
            if shutil.disk_usage(folder).free < _LEAST_ROOM:
                raise SideError(f"The disk of {folder} is full, so what ran is unknown. {MAKE_ROOM}")

    def run(
        self,
        argv: Sequence[str] | Line,
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        is_overdue: Callable[[], bool] = lambda: False,
    ) -> CommandResult:
        """Run a command outside any contract. It sees the checkout's ignored files, as it would for the user."""
        self.prepare()
        try:
            if self._lending:
                self._lending.lend_data()
        except OSError as error:
            raise SideError(f"An ignored file could not be copied: {error}. {remedy_for(error)}") from None
        log = self.new_log()
        whole_env = self.environment(env or {}, log)
        line = argv if isinstance(argv, Line) else Line.exactly(argv)
        done = run_command(
            self.supervisor, line, cwd=cwd or self.root, env=whole_env, timeout=timeout, is_overdue=is_overdue
        )
        loads = self.loads(log)
        wrong_code = loads.wrong_code or (next(self._lending.missed(loads), "") if self._lending else "")
        return replace(done, stderr=done.stderr or done.failure, loaded=loads.loaded, wrong_code=wrong_code)
