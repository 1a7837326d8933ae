"""This lists the system calls of x86-64 Linux that take a path, and builds their seccomp filter."""

import ctypes
import errno
import os
import struct
import sys
from enum import Enum, auto
from typing import NamedTuple

libc = ctypes.CDLL(None, use_errno=True)

AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_EMPTY_PATH = -100, 0x100, 0x200, 0x1000
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 36, 38
PR_SET_PTRACER = 0x59616D61


class Op(Enum):
    LOOK = auto()
    OPEN = auto()
    EXECUTE = auto()
    ENTER = auto()
    LIST = auto()
    CREATE = auto()
    CHANGE = auto()
    REMOVE = auto()
    RENAME = auto()
    LINK = auto()


class Syscall(NamedTuple):
    op: Op
    paths: tuple[int, ...]
    """These arguments are paths."""
    at: bool = False
    """The argument before each path is the descriptor of the folder that it starts from."""
    follows: bool = True
    """A symbolic link at the end of the path is followed, unless the flags say not to."""
    flags: int | None = None
    """This argument holds the flags."""
    fixed_flags: int = 0


NEWFSTATAT = 262
SYSCALLS = {
    2: Syscall(Op.OPEN, (0,), flags=1),
    85: Syscall(Op.OPEN, (0,), fixed_flags=os.O_CREAT | os.O_WRONLY | os.O_TRUNC),  # creat
    257: Syscall(Op.OPEN, (1,), at=True, flags=2),
    # stat, access, statfs, getxattr, listxattr; then lstat, readlink, lgetxattr, llistxattr
    **dict.fromkeys((4, 21, 137, 191, 194), Syscall(Op.LOOK, (0,))),
    **dict.fromkeys((6, 89, 192, 195), Syscall(Op.LOOK, (0,), follows=False)),
    **dict.fromkeys((NEWFSTATAT, 439), Syscall(Op.LOOK, (1,), at=True, flags=3)),  # faccessat2
    254: Syscall(Op.LOOK, (1,)),  # inotify_add_watch
    267: Syscall(Op.LOOK, (1,), at=True, follows=False),  # readlinkat
    269: Syscall(Op.LOOK, (1,), at=True),  # faccessat
    332: Syscall(Op.LOOK, (1,), at=True, flags=2),  # statx
    59: Syscall(Op.EXECUTE, (0,)),
    322: Syscall(Op.EXECUTE, (1,), at=True, flags=4),
    80: Syscall(Op.ENTER, (0,)),  # chdir
    **dict.fromkeys((78, 217), Syscall(Op.LIST, ())),  # getdents, getdents64
    # mkdir, mknod; mkdirat, mknodat; symlink; symlinkat
    **dict.fromkeys((83, 133), Syscall(Op.CREATE, (0,), follows=False)),
    **dict.fromkeys((258, 259), Syscall(Op.CREATE, (1,), at=True, follows=False)),
    88: Syscall(Op.CREATE, (1,), follows=False),
    266: Syscall(Op.CREATE, (2,), at=True, follows=False),
    # truncate, chmod, chown, utime, setxattr, removexattr, utimes; then those of links
    **dict.fromkeys((76, 90, 92, 132, 188, 197, 235), Syscall(Op.CHANGE, (0,))),
    **dict.fromkeys((94, 189, 198), Syscall(Op.CHANGE, (0,), follows=False)),
    # futimesat, fchmodat; utimensat, fchmodat2; fchownat
    **dict.fromkeys((261, 268), Syscall(Op.CHANGE, (1,), at=True)),
    **dict.fromkeys((280, 452), Syscall(Op.CHANGE, (1,), at=True, flags=3)),
    260: Syscall(Op.CHANGE, (1,), at=True, flags=4),
    84: Syscall(Op.REMOVE, (0,), follows=False, fixed_flags=AT_REMOVEDIR),
    87: Syscall(Op.REMOVE, (0,), follows=False),
    263: Syscall(Op.REMOVE, (1,), at=True, follows=False, flags=2),
    82: Syscall(Op.RENAME, (0, 1), follows=False),
    **dict.fromkeys((264, 316), Syscall(Op.RENAME, (1, 3), at=True, follows=False)),
    86: Syscall(Op.LINK, (0, 1), follows=False),
    265: Syscall(Op.LINK, (1, 3), at=True, follows=False),
}
UNAVAILABLE = (425, 437, 463, 466)
"""Callers of io_uring_setup, openat2, setxattrat and removexattrat fall back on older calls."""

LOAD, IF_EQUAL, IF_SET, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, TRACE, NO_SUCH_CALL = 0x7FFF0000, 0x7FF00000, 0x50000 | errno.ENOSYS
X86_64, SECCOMP, SET_FILTER, SPEC_ALLOW = 0xC000003E, 317, 1, 4


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def stop_at_paths() -> bool:
    """Makes this process and all that it starts stop for their tracer. Returns whether it could."""
    # Classic BPF over seccomp_data: the call's number is at 0, its ABI at 4, its arguments from 16.
    program = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, X86_64), (RETURN, 0, 0, NO_SUCH_CALL)]
    program += [(LOAD, 0, 0, 0), (IF_EQUAL, 0, 4, NEWFSTATAT), (LOAD, 0, 0, 16 + 3 * 8)]
    program += [(IF_SET, 0, 1, AT_EMPTY_PATH), (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, TRACE)]
    for numbers, verdict in ((SYSCALLS, TRACE), (UNAVAILABLE, NO_SUCH_CALL)):
        for number in numbers:
            program += [(IF_EQUAL, 0, 1, number), (RETURN, 0, 0, verdict)]
    program.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    return bool(libc.syscall(SECCOMP, SET_FILTER, SPEC_ALLOW, header) == 0)
