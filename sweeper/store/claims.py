"""Which process is doing a run. The system frees a claim when its holder dies, however it dies."""

from filelock import FileLock, Timeout

from sweeper.store.runs import Store


class Claims:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._held: dict[str, FileLock] = {}

    def take(self, run_id: str) -> bool:
        lock = FileLock(self.store.folder(run_id) / ".lock", blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            return False
        self._held[run_id] = lock
        return True

    def release(self, run_id: str) -> None:
        if lock := self._held.pop(run_id, None):
            lock.release()

    def release_all(self) -> None:
        for run_id in list(self._held):
            self.release(run_id)

    def is_running(self, run_id: str) -> bool:
        if not self.store.progress_file(run_id).exists():
            return False
        if self.take(run_id):
            self.release(run_id)
            return False
        return True
