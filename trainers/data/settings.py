"""The `data` section of the config."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from trainers.data.catalogue import NAMES, OFFICE31
from trainers.data.digits import DIGITS
from trainers.section import Fraction, Section

DEFAULT_TASK = {"source": "svhn", "target": "mnist"}


class DataSettings(Section):
    source: str = Field(min_length=1, examples=NAMES)
    """The labelled domain: a data set's name, or a folder with a subfolder for each class."""
    target: str = Field(min_length=1, examples=NAMES)
    """The domain to adapt to, likewise. Its labels, if it has any, are used for scoring only."""
    image_size: int = Field(ge=8, le=1024)
    """The network sees squares of this many pixels a side."""
    channels: Literal[1, 3]
    augment: bool = False
    """Train on random crops, mirrored at random, of larger images; score their centres."""
    source_holdout: Fraction
    """The share of each source class that only the validators see. With 0 they use the source's
    test split, if it has one."""
    target_imbalance: float = Field(1.0, ge=1)
    """Thins the target, for training and scoring: the first class keeps all its images, the last
    one in this many, and the shares between fall geometrically."""

    @property
    def stored_size(self) -> int:
        """Returns the side at which images are stored.

        Crops of 224 and of 227 both come from 256.
        """
        larger = self.image_size * 8 // 7 // 4 * 4
        return max(self.image_size, larger) if self.augment else self.image_size


def has_photos(given: Mapping[str, Any]) -> bool:
    return any(name not in DIGITS for name in _domains(given))


def task_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    source, target = _domains(given)
    colour = has_photos(given) or any("svhn" in name for name in (source, target))
    # The papers train on all their data.
    whole = source in OFFICE31 or (source in DIGITS and DIGITS[source].has_test_split)
    return DEFAULT_TASK | {
        "image_size": 32 if colour else 28,
        "channels": 3 if colour else 1,
        "source_holdout": 0.0 if whole else 0.1,
    }


def _domains(given: Mapping[str, Any]) -> list[str]:
    return [str(given.get(domain, name)) for domain, name in DEFAULT_TASK.items()]
