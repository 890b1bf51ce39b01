"""The arguments of one `go test`, read as `go help testflag` describes them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_WITH_A_VALUE = re.compile(
    r"C|o|p|exec|vet|tags|mod|modfile|overlay|pgo|pkgdir|toolexec|buildmode|compiler|installsuffix|\w+flags"
    r"|bench|benchtime|count|cpu|fuzz|fuzztime|fuzzminimizetime|list|outputdir|parallel|run|shuffle|skip|timeout|trace"
    r"|covermode|coverpkg|\w+profile|\w+profilerate|mutexprofilefraction"
)
_SWITCH = re.compile(
    r"[acinvx]|json|race|[ma]san|cover|work|trimpath|modcacherw|buildvcs|linkshared"
    r"|artifacts|benchmem|failfast|fullpath|short"
)
_UPDATES_SNAPSHOTS = re.compile(r"--?(test\.)?update([-_.]?(golden|snap)\w*)?(=true)?")
_FOR_LISTING = ("tags", "mod", "modfile", "overlay", "race", "msan", "asan")


@dataclass
class Arguments:
    flags: list[tuple[str, str]] = field(default_factory=list)
    """The flags of `go test` itself, with their values. A switch has the value `true`."""
    packages: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    """The arguments that are passed on to the test programs."""

    @classmethod
    def of(cls, words: Sequence[str]) -> "Arguments":
        """Parse the words after `go`. Flags that would rewrite the expected results are left out."""
        read, waiting = cls(), [word for word in words if not _UPDATES_SNAPSHOTS.fullmatch(word)]
        waiting.remove("test")
        while waiting and waiting[0] not in ("-args", "--args", "--"):
            word = waiting.pop(0)
            name, has_value, value = word.lstrip("-").removeprefix("test.").partition("=")
            if not word.startswith("-"):
                (read.others or read.packages).append(word)
            elif _SWITCH.fullmatch(name):
                read.flags.append((name, value or "true"))
            elif _WITH_A_VALUE.fullmatch(name) and (has_value or waiting):
                read.flags.append((name, value if has_value else waiting.pop(0)))
            else:
                read.others.append(word)
        read.others += waiting
        return read

    def get(self, name: str) -> str:
        value = dict(self.flags).get(name, "")
        return "" if value == "false" else value

    @property
    def runs_tests(self) -> bool:
        return not any(map(self.get, ("c", "n", "list"))) and {"-h", "-help", "--help"}.isdisjoint(self.others)

    def to_list(self, fields: str) -> list[str]:
        flags = [f"-{name}={value}" for name, value in self.flags if name in _FOR_LISTING]
        return ["list", *self._folder, "-e", "-deps", "-test", f"-json={fields}", *flags, *self.packages]

    def to_test(self, packages: Sequence[str], **changes: str | None) -> list[str]:
        """Return the arguments that test these packages, with some flags changed. None removes a flag."""
        kept = [(name, value) for name, value in self.flags if name not in (*changes, "C")]
        flags = [f"-{name}={value}" for name, value in (*kept, *changes.items()) if value is not None]
        return ["test", *self._folder, *flags, *packages, *self.others]

    @property
    def _folder(self) -> list[str]:
        return [f"-C={self.get('C')}"] if self.get("C") else []
