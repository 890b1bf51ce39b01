"""Landlock and seccomp, which restrict the calling thread and every process that it starts.

See landlock(7) and seccomp_unotify(2). Neither needs privileges or user namespaces. Python's bindings for Landlock
do not cover seccomp, whose own bindings need libseccomp, so the few system calls are made here.
"""

import ctypes
import errno
import os
import select
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pytest_agentproof.runtime.confinement import calls
from pytest_agentproof.runtime.confinement.calls import Effect, SystemCall
from pytest_agentproof.runtime.libc import checked, libc

_MACHINE = os.uname().machine
_SET_NO_NEW_PRIVS = 38

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH = 1, 1
_WRITE_FILE, _REMOVE_AND_MAKE, _REFER, _TRUNCATE = 0x2, 0x1FF0, 0x2000, 0x4000

_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 0x08, 0x20
SECCOMP_CALL = ({"x86_64": 317, "aarch64": 277}[_MACHINE], _SET_MODE_FILTER, _NEW_LISTENER | _WAIT_KILLABLE)
_LOAD, _IF_EQUAL, _IF_GREATER, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _ASK, _WITHHOLD = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS
_RECEIVE, _RESPOND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION = struct.Struct("=QI4xi12x6Q")


class Notification(NamedTuple):
    """A system call that waits for an answer."""

    id: int
    thread: int
    call: SystemCall
    arguments: tuple[int, ...]


def restrict_thread(writable: Iterable[str]) -> int:
    """Allow writes only below these paths, and return the descriptor on which watched calls wait for an answer."""
    checked(libc.prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    with ruleset(writable) as rules:
        _syscall(_RESTRICT_SELF, rules, 0)
    program = ctypes.create_string_buffer(filter_program())
    return _syscall(*SECCOMP_CALL, struct.pack("HP", len(program) // 8, ctypes.addressof(program)))


def landlock_version() -> int:
    try:
        return _syscall(_CREATE_RULESET, 0, 0, _ASK_VERSION)
    except OSError:
        return 0


@contextmanager
def ruleset(writable: Iterable[str]) -> Iterator[int]:
    """Yield the descriptor of Landlock rules that allow writes only below these paths."""
    of_files = _WRITE_FILE | (_TRUNCATE if landlock_version() >= 3 else 0)
    of_folders = of_files | _REMOVE_AND_MAKE | _REFER
    rules = _syscall(_CREATE_RULESET, struct.pack("Q", of_folders), 8, 0)
    try:
        for path in writable:
            opened = os.open(path, os.O_PATH)
            try:
                allowed = of_folders if stat.S_ISDIR(os.fstat(opened).st_mode) else of_files
                _syscall(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", allowed, opened), 0)
            finally:
                os.close(opened)
        yield rules
    finally:
        os.close(rules)


def _watched() -> dict[int, SystemCall]:
    column = list(calls.MACHINES).index(_MACHINE)
    return {number: call for call in calls.WATCHED.values() if (number := call.numbers[column]) is not None}


def filter_program() -> bytes:
    return b"".join(struct.pack("HBBI", *step) for step in _filter())


def _filter() -> Iterator[tuple[int, int, int, int]]:
    """Yield a BPF program. A step is an operation, how many steps to skip if true and if false, and an operand."""
    allow, ask, withhold = ((_RETURN, 0, 0, answer) for answer in (_ALLOW, _ASK, _WITHHOLD))
    yield from [(_LOAD, 0, 0, _ARCHITECTURE_AT), (_IF_EQUAL, 1, 0, calls.MACHINES[_MACHINE]), withhold]
    yield from [(_LOAD, 0, 0, _NUMBER_AT), (_IF_GREATER, 0, 1, calls.NEWEST_KNOWN), withhold]
    for number in calls.WITHHELD.values():
        yield from [(_IF_EQUAL, 0, 1, number), withhold]
    for number, call in _watched().items():
        steps = [ask]
        if call.effect is Effect.OPEN and call.flags is not None:
            steps = [
                (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * call.flags),
                (_IF_ANY_BIT, 0, 1, calls.WRITING_FLAGS),
                ask,
                allow,
            ]
        elif call.harmless_if:
            position, value = call.harmless_if
            steps = [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * position), (_IF_EQUAL, 1, 0, value), ask, allow]
        yield from [(_IF_EQUAL, 0, len(steps), number), *steps]
    yield allow


def requests(listener: int) -> Iterator[Notification]:
    """Yield each watched call, until the restricted thread and all its descendants have ended."""
    watched, poll = _watched(), select.poll()
    poll.register(listener, select.POLLIN)
    while poll.poll()[0][1] & select.POLLIN:
        received = ctypes.create_string_buffer(_NOTIFICATION.size)
        if libc.ioctl(listener, ctypes.c_ulong(_RECEIVE), received) == 0:  # or else the caller has been killed
            identity, thread, number, *arguments = _NOTIFICATION.unpack(received.raw)
            yield Notification(identity, thread, watched[number], tuple(arguments))


def answer(listener: int, request: Notification, error: int) -> None:
    """Fail the call with this error number. With 0, the kernel carries it out."""
    response = struct.pack("=QqiI", request.id, 0, -error, 0 if error else _CONTINUE)
    libc.ioctl(listener, ctypes.c_ulong(_RESPOND), response)


def _syscall(*arguments: int | bytes) -> int:
    return checked(libc.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)))
