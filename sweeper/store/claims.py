"""A claim says which process trains a run. It is freed when its holder dies, however it dies."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
LEASE_SECONDS = 30


class Claims:
    """A claim is a lock in a folder."""

    def __init__(self) -> None:
        self._held: dict[Path, BaseFileLock] = {}
        self._leases: dict[Path, BaseFileLock] = {}

    def take(self, folder: Path, wait: bool = False) -> bool:
        lock = self._leases.get(folder) or FileLock(
            folder / ".lock", thread_local=False, fallback_to_soft=False
        )
        try:
            if folder in self._held:
                return False
            lock.acquire(blocking=wait, poll_interval=0.005)
        except Timeout:
            return False
        except OSError as error:
            if error.errno not in NO_LOCKS or folder in self._leases:
                raise
            # A holder renews its lease, and one that has died on another host no longer does.
            self._leases[folder] = SoftFileLease(
                folder / ".lease", lease_duration=LEASE_SECONDS, thread_local=False
            )
            return self.take(folder, wait)
        self._held[folder] = lock
        return True

    def release(self, folder: Path) -> None:
        if lock := self._held.pop(folder, None):
            lock.release()
            self._leases.pop(folder, None)

    def release_all(self) -> None:
        for folder in list(self._held):
            self.release(folder)

    def is_taken(self, folder: Path) -> bool:
        if not self.take(folder):
            return True
        self.release(folder)
        return False


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    claims = Claims()
    claims.take(folder, wait=True)
    try:
        yield
    finally:
        claims.release_all()
