"""A manifest lists everything that a run was seen to depend on. Equal ones are stored once."""

import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Literal, Self

from sweeper.store.content import bytes_digest

type Kind = Literal["files", "lookups", "links", "listings", "downloads"]
KINDS: tuple[Kind, ...] = ("files", "lookups", "links", "listings", "downloads")


@dataclass(frozen=True, kw_only=True)
class Manifest:
    files: dict[str, str] = field(default_factory=dict)
    """This holds the digest of each file that the run read."""
    lookups: dict[str, str] = field(default_factory=dict)
    """This says what it found at each path that it only asked about: a file, a folder or
    nothing."""
    links: dict[str, str] = field(default_factory=dict)
    """This holds the target of each symbolic link that it followed."""
    listings: dict[str, str] = field(default_factory=dict)
    """This holds a digest of the names in each folder that it listed. The patterns of the run's own
    output follow after slashes, and names that match them are left out."""
    downloads: dict[str, str] = field(default_factory=dict)
    """This holds the digest of what it missed, made itself and read before its first report."""
    imported: list[str] = field(default_factory=list)
    """Python looked for these names as modules."""
    modules: dict[str, list[str]] = field(default_factory=dict)
    """This holds the files for those names in each folder on Python's path."""
    search_paths: dict[str, str] = field(default_factory=dict)
    """This maps VARIABLE:NAME to the entry of PATH or PYTHONPATH in which a file was found."""
    variables: dict[str, str] = field(default_factory=dict)
    """This holds the digest of each environment variable that the files name."""
    root: str = ""
    """If any path is absolute, this says where the trainer's folder was."""

    @property
    def paths(self) -> dict[Kind, dict[str, str]]:
        return {kind: getattr(self, kind) for kind in KINDS}

    @cached_property
    def digest(self) -> str:
        return bytes_digest(self.to_json())[:32]

    def to_json(self) -> bytes:
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        return json.dumps(own, sort_keys=True).encode()

    @classmethod
    def from_json(cls, text: bytes | str) -> Self:
        return cls(**json.loads(text))
