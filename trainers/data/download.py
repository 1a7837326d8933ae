"""Downloads a data set's files from the addresses that torchvision has."""

import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path

from sweeper.errors import BadSetting

TIMEOUT_SECONDS = 10


class DownloadFailed(Exception):
    pass


def download_missing(wanted: Mapping[Path, str]) -> None:
    """Downloads the files that are missing. `wanted` maps each to the config key that needs it."""
    for path, key in wanted.items():
        try:
            if not path.exists():
                _download(path)
        except DownloadFailed as reason:
            missing = [path for path in wanted if not path.exists()]
            lines = "".join(f"\n  {path}  from {_addresses(path.name)[0][0]}" for path in missing)
            raise BadSetting(
                key,
                f"cannot download {path.name} ({reason}). Put these files in place, or set "
                f"SWEEPER_DATA to a folder that has them:{lines}",
            ) from None


def _addresses(filename: str) -> list[tuple[str, str]]:
    """Returns the URLs of a file, each with the checksum to expect."""
    from torchvision.datasets import MNIST, SVHN, USPS

    known = [*USPS.split_list.values(), *SVHN.split_list.values()]
    known += [
        [mirror + name, name, md5] for mirror in MNIST.mirrors for name, md5 in MNIST.resources
    ]
    return [(url, md5) for url, name, md5 in known if name == filename]


def _download(path: Path) -> None:
    """Downloads a file atomically, because a partial one would later be read as it is."""
    from torchvision.datasets import utils

    reasons = []
    for url, md5 in _addresses(path.name):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with (
                tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder,
                network_timeout(),
            ):
                utils.download_url(url, folder, path.name, md5)
                Path(folder, path.name).replace(path)
            return
        except (OSError, RuntimeError, HTTPException) as error:
            reasons.append(str(error))
    raise DownloadFailed(reasons[0])


@contextmanager
def network_timeout() -> Iterator[None]:
    """Sets a socket timeout, since torchvision has none and a firewall could hang it."""
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)
    try:
        yield
    finally:
        socket.setdefaulttimeout(before)
