"""Lists a task's files, which sweeper identifies and prepares before any run starts."""

from pathlib import Path

from sweeper.errors import BadSetting
from sweeper.trainer import Input
from trainers.data.batches import check_batch_size
from trainers.data.catalogue import find_dataset
from trainers.data.dataset import Dataset, DatasetError, Split
from trainers.data.digits import Digits
from trainers.data.download import download_missing
from trainers.data.prepare import FrozenBackbone, Preparation, as_bad_setting
from trainers.data.settings import DataSettings
from trainers.data.subsets import held_out_sizes, skewed_sizes

SOURCE, TARGET, WEIGHTS = "data.source", "data.target", "model.weights"
SOURCE_TEST, TARGET_TEST = "source_test", "target_test"


def task_inputs(
    data: DataSettings, batch_size: int, backbone: FrozenBackbone | None = None
) -> dict[str, Input]:
    with as_bad_setting(SOURCE):
        source = find_dataset(data.source)
        if len(source.classes) < 2:
            raise DatasetError(f"{data.source} needs two or more subfolders of images, one a class")
    with as_bad_setting(TARGET):
        target = find_dataset(data.target)
        _check_classes(source, target)
    _check_sizes(source, target, data, batch_size)

    def preparation(key: str, dataset: Dataset, split: Split) -> Preparation:
        return Preparation(key, dataset, split, data.stored_size, data.channels, backbone)

    parts = {
        SOURCE: preparation(SOURCE, source, "train"),
        TARGET: preparation(TARGET, target, "train"),
    }
    if source.has_test_split and not data.source_holdout:
        parts[SOURCE_TEST] = preparation(SOURCE, source, "test")
    if target.has_test_split:
        parts[TARGET_TEST] = preparation(TARGET, target, "test")
    download_missing({path: part.key for part in parts.values() for path in _downloadable(part)})
    task = f"{source.title} → {target.title}"
    return {
        name: Input(
            digest=part.digest, prepare=part.prepare, description=task if name == SOURCE else ""
        )
        for name, part in parts.items()
    }


def _check_classes(source: Dataset, target: Dataset) -> None:
    if not target.classes or source.classes == target.classes:
        return
    differences = [
        f"only the {domain} has {', '.join(names)}"
        for domain, one, other in (("source", source, target), ("target", target, source))
        if (names := sorted(set(one.classes) - set(other.classes)))
    ]
    raise DatasetError(
        f"the domains must have the same classes, but {' and '.join(differences)}. "
        "A target without labels has its images directly in its folder.",
    )


def _check_sizes(source: Dataset, target: Dataset, data: DataSettings, batch_size: int) -> None:
    if data.target_imbalance != 1 and not target.classes:
        raise BadSetting("data.target_imbalance", f"{data.target} has no labels to be skewed by")
    held_out = sum(held_out_sizes(source.class_sizes, data.source_holdout))
    skewed = sum(skewed_sizes(target.class_sizes, data.target_imbalance))
    check_batch_size(batch_size, min(sum(source.class_sizes) - held_out, skewed))


def _downloadable(part: Preparation) -> list[Path]:
    dataset = part.dataset
    return dataset.paths(part.split) if isinstance(dataset, Digits) and not dataset.package else []
