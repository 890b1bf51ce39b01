"""The system calls by which a process can change something outside itself, and where each names its target."""

import os
from enum import Enum, auto
from typing import NamedTuple

MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
"""The kernel's AUDIT_ARCH constant for each machine. Each call below lists its numbers in this order."""


class Effect(Enum):
    OPEN = auto()
    CREATE = auto()
    REMOVE = auto()
    RENAME = auto()
    ALTER = auto()
    """A change of a file's size, mode, owner, times or attributes."""
    BIND = auto()
    LISTEN = auto()
    SEND = auto()
    SEND_MESSAGE = auto()
    SEND_MESSAGES = auto()
    SIGNAL = auto()
    SIGNAL_BY_DESCRIPTOR = auto()


class PathArgument(NamedTuple):
    """The positions of a path among a call's arguments."""

    name: int | None
    """The position of the name. None where the descriptor is the file itself."""
    descriptor: int | None = None
    """The position of the folder that a relative name starts from. None for the working folder."""


class SystemCall(NamedTuple):
    numbers: tuple[int | None, int | None]
    effect: Effect
    paths: tuple[PathArgument, ...] = ()
    flags: int | None = None
    """The position of the O_ or AT_ flags."""
    follows_links: bool = True
    address: int = 1
    """The position of a socket address, which its length follows."""
    harmless_if: tuple[int, int] | None = None
    """An argument's position, and the value with which the call needs no looking at."""


_FIRST, _SECOND, _OPENED = PathArgument(0), PathArgument(1), PathArgument(None, 0)
_AT, _SECOND_AT = PathArgument(1, 0), PathArgument(3, 2)
_SIGURG = 23  # Go interrupts its own threads with it, many times a second

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
WATCHED = {
    "open": SystemCall((2, None), Effect.OPEN, (_FIRST,), flags=1),
    "openat": SystemCall((257, 56), Effect.OPEN, (_AT,), flags=2),
    "creat": SystemCall((85, None), Effect.OPEN, (_FIRST,)),
    "mkdir": SystemCall((83, None), Effect.CREATE, (_FIRST,)),
    "mkdirat": SystemCall((258, 34), Effect.CREATE, (_AT,)),
    "mknod": SystemCall((133, None), Effect.CREATE, (_FIRST,)),
    "mknodat": SystemCall((259, 33), Effect.CREATE, (_AT,)),
    "symlink": SystemCall((88, None), Effect.CREATE, (_SECOND,)),
    "symlinkat": SystemCall((266, 36), Effect.CREATE, (PathArgument(2, 1),)),
    "link": SystemCall((86, None), Effect.RENAME, (_FIRST, _SECOND)),
    "linkat": SystemCall((265, 37), Effect.RENAME, (_AT, _SECOND_AT)),
    "rename": SystemCall((82, None), Effect.RENAME, (_FIRST, _SECOND)),
    "renameat": SystemCall((264, 38), Effect.RENAME, (_AT, _SECOND_AT)),
    "renameat2": SystemCall((316, 276), Effect.RENAME, (_AT, _SECOND_AT)),
    "unlink": SystemCall((87, None), Effect.REMOVE, (_FIRST,)),
    "unlinkat": SystemCall((263, 35), Effect.REMOVE, (_AT,)),
    "rmdir": SystemCall((84, None), Effect.REMOVE, (_FIRST,)),
    "truncate": SystemCall((76, 45), Effect.ALTER, (_FIRST,)),
    "chmod": SystemCall((90, None), Effect.ALTER, (_FIRST,)),
    "fchmod": SystemCall((91, 52), Effect.ALTER, (_OPENED,)),
    "fchmodat": SystemCall((268, 53), Effect.ALTER, (_AT,)),
    "fchmodat2": SystemCall((452, 452), Effect.ALTER, (_AT,), flags=3),
    "chown": SystemCall((92, None), Effect.ALTER, (_FIRST,)),
    "lchown": SystemCall((94, None), Effect.ALTER, (_FIRST,), follows_links=False),
    "fchown": SystemCall((93, 55), Effect.ALTER, (_OPENED,)),
    "fchownat": SystemCall((260, 54), Effect.ALTER, (_AT,), flags=4),
    "utime": SystemCall((132, None), Effect.ALTER, (_FIRST,)),
    "utimes": SystemCall((235, None), Effect.ALTER, (_FIRST,)),
    "futimesat": SystemCall((261, None), Effect.ALTER, (_AT,)),
    "utimensat": SystemCall((280, 88), Effect.ALTER, (_AT,), flags=3),
    "setxattr": SystemCall((188, 5), Effect.ALTER, (_FIRST,)),
    "lsetxattr": SystemCall((189, 6), Effect.ALTER, (_FIRST,), follows_links=False),
    "fsetxattr": SystemCall((190, 7), Effect.ALTER, (_OPENED,)),
    "removexattr": SystemCall((197, 14), Effect.ALTER, (_FIRST,)),
    "lremovexattr": SystemCall((198, 15), Effect.ALTER, (_FIRST,), follows_links=False),
    "fremovexattr": SystemCall((199, 16), Effect.ALTER, (_OPENED,)),
    "bind": SystemCall((49, 200), Effect.BIND),
    "listen": SystemCall((50, 201), Effect.LISTEN),
    "connect": SystemCall((42, 203), Effect.SEND),
    "sendto": SystemCall((44, 206), Effect.SEND, address=4, harmless_if=(5, 0)),
    "sendmsg": SystemCall((46, 211), Effect.SEND_MESSAGE),
    "sendmmsg": SystemCall((307, 269), Effect.SEND_MESSAGES),
    "kill": SystemCall((62, 129), Effect.SIGNAL, harmless_if=(1, 0)),
    "tkill": SystemCall((200, 130), Effect.SIGNAL, harmless_if=(1, 0)),
    "tgkill": SystemCall((234, 131), Effect.SIGNAL, harmless_if=(2, _SIGURG)),
    "rt_sigqueueinfo": SystemCall((129, 138), Effect.SIGNAL),
    "rt_tgsigqueueinfo": SystemCall((297, 240), Effect.SIGNAL),
    "pidfd_send_signal": SystemCall((424, 424), Effect.SIGNAL_BY_DESCRIPTOR, harmless_if=(1, 0)),
}
WITHHELD = {"io_uring_setup": 425, "openat2": 437}
"""Calls that would bypass the watched ones. Programs are told that the kernel lacks them, and use older ones."""
NEWEST_KNOWN = 462
"""Later calls, such as setxattrat, are withheld too."""
