"""A worker that cannot see the results folder sends its runs' files back in a tar archive."""

import io
import tarfile
from pathlib import Path

from sweeper.dependencies.project import changed_names
from sweeper.execution.job import Outcome
from sweeper.planning.cache import RunCache
from sweeper.store.files import remove_tree
from sweeper.store.record import Record
from sweeper.store.runs import Store
from sweeper.text import listing

NOT_SENT = (
    "its node has another {names} than this machine, or none. List large data under inputs to have "
    "it sent, or under untracked if every node has its own"
)


def pack(store: Store, records: list[Record]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for record in records:
            folder = store.folder(record.run_id)
            kept = [folder / "files", folder / "log.txt"]
            kept += folder.glob("checkpoint*.pt") if record.status != "failed" else []
            for path in filter(Path.exists, kept):
                archive.add(path, f"{record.run_id}/{path.name}")
            # A later run may be handed what this one downloaded.
            if not (manifest := store.manifest(record.manifest)) or not manifest.downloads:
                remove_tree(folder)
    return packed.getvalue()


def unpack(outcome: Outcome, cache: RunCache) -> list[Record]:
    """Stores the records that a worker could not, checked against this machine's files."""
    records, manifest, store = outcome.records, outcome.manifest, cache.store
    if outcome.archive:
        with tarfile.open(fileobj=io.BytesIO(outcome.archive)) as archive:
            archive.extractall(store.root / "runs", filter=_unless_it_escapes)
    if manifest:
        store.write_manifest(manifest)
        changes = cache.changes(manifest.digest) or []
        if ours := [(kind, name) for kind, name in changes if kind == "files" or name[:1] != "/"]:
            error = NOT_SENT.format(names=listing(changed_names(ours), 5, ", "))
            records = [record.changed(status="failed", error=error) for record in records]
    return [store.write(record) for record in records]


def _unless_it_escapes(entry: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """A run may have made a link to some place on its own node."""
    try:
        return tarfile.data_filter(entry, folder)
    except tarfile.FilterError:
        return None
