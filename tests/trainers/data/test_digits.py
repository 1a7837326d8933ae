import bz2
import shutil
from pathlib import Path
from urllib.error import URLError

import pytest
import torch

from sweeper.errors import BadSetting
from tests.trainers.runs import prepared, task_of, tiny_config, write_mnist
from trainers.data.batches import Batches
from trainers.data.digits import DIGITS
from trainers.uda import trainer

DOWNLOAD = "torchvision.datasets.utils.download_url"


def digests(config):
    return {name: part.digest for name, part in trainer.inputs(config).items()}


def stored_rows(images):
    return set(images.chosen.tolist())


def test_images_keep_their_labels_and_span_minus_one_to_one(tiny_digits):
    data = task_of(tiny_config(data={"image_size": 20})).training
    rows = torch.arange(10)[None]
    for images in (data.source, data.target):
        taken = images.take(rows, torch.float32)[0]
        assert taken.shape == (10, 3, 20, 20)
        assert (taken.mean((1, 3)).argmax(1) // 2).tolist() == list(range(10))
        assert -1 <= taken.min() < -0.7
        assert 0.5 < taken.max() <= 1
    assert data.labels[:10].tolist() == list(range(10))  # SVHN's files call the digit 0 ten


def test_the_mixed_source_holds_both_sets_with_their_labels(tiny_digits):
    task = task_of(tiny_config(data={"source": "mnist+svhn", "image_size": 20}))
    data = task.training
    assert (len(data.source), len(task.validation.images)) == (80 + 100, 40 + 30)
    taken = data.source.take(torch.arange(180)[None], torch.float32)[0]
    assert torch.equal(taken.mean((1, 3)).argmax(1) // 2, data.labels)


def test_usps_counts_its_labels_from_one(data_folder):
    (data_folder / "usps.bz2").write_bytes(bz2.compress(b"1 1:-1 2:1\n10 1:1 2:-1\n"))
    decoded = DIGITS["usps"].decode("train", 16, 1)
    assert decoded.labels.tolist() == [0, 9]
    assert next(decoded.chunks)[:, 0, :2, 0].tolist() == [[0, 255], [255, 0]]


def test_the_demo_digits_come_with_the_install(data_folder):
    task = task_of(tiny_config(data={"source": "mnist5k", "target": "optdigits"}))
    source, held_out = task.training.source, task.validation.images
    assert (len(source), len(held_out), len(task.training.target)) == (4500, 500, 1797)
    assert not stored_rows(source) & stored_rows(held_out)


def test_a_source_with_a_test_split_holds_nothing_out(tiny_digits):
    task = task_of(tiny_config())
    assert (len(task.training.source), len(task.validation.images)) == (100, 30)


def test_imbalance_thins_both_target_splits_geometrically(tiny_digits):
    task = task_of(tiny_config(data={"target_imbalance": 8}))
    adapted_to = task.training.target.chosen % 10
    assert adapted_to.bincount().tolist() == [8, 7, 6, 4, 4, 3, 2, 2, 2, 1]
    assert task.test_labels.bincount().tolist() == [4, 4, 3, 2, 2, 2, 1, 1, 1, 1]
    assert torch.equal(task.test.chosen % 10, task.test_labels)


def test_an_epoch_repeats_no_image_and_the_next_is_shuffled_anew(tiny_digits):
    batches = Batches(task_of(tiny_config()).training, [0], 16, torch.float32)
    first, second = ([batches[5 * e + i].target_indices for i in range(5)] for e in range(2))
    assert sorted(torch.cat(first, 1)[0].tolist()) == list(range(80))
    assert not torch.equal(first[0], second[0])


def test_data_is_identified_by_content_not_by_place(tiny_digits, tmp_path, monkeypatch):
    before = digests(tiny_config())
    monkeypatch.setenv("SWEEPER_DATA", str(shutil.copytree(tiny_digits, tmp_path / "moved")))
    assert digests(tiny_config()) == before
    write_mnist(tmp_path / "moved", relabel=lambda labels: 9 - labels)
    changed = {name for name, digest in digests(tiny_config()).items() if digest != before[name]}
    assert changed == {"data.target", "target_test"}


def test_a_relative_data_folder_does_not_follow_the_working_folder(tiny_digits, monkeypatch):
    monkeypatch.setenv("SWEEPER_DATA", tiny_digits.name)
    monkeypatch.setenv("PWD", str(tiny_digits.parent))
    monkeypatch.chdir(tiny_digits / "MNIST" / "raw")
    assert DIGITS["svhn"].paths("train") == [tiny_digits / "train_32x32.mat"]


def test_a_cut_off_cache_file_is_made_again(tiny_digits):
    path = prepared(tiny_config())["data.source"]
    whole = path.stat().st_size
    path.write_bytes(path.read_bytes()[: whole // 2])
    assert prepared(tiny_config())["data.source"].stat().st_size == whole


def test_a_damaged_file_is_named(tiny_digits):
    (tiny_digits / "train_32x32.mat").write_text("<html>Not found</html>")
    with pytest.raises(BadSetting, match=r"data\.source: cannot read SVHN from .*train_32x32"):
        prepared(tiny_config())


def test_only_missing_files_are_downloaded(tiny_digits, tmp_path, monkeypatch):
    away, asked = (tiny_digits / "test_32x32.mat").rename(tmp_path / "away"), []

    def download(url, root, filename, md5):
        asked.append(url)
        shutil.copy(away, Path(root, filename))

    monkeypatch.setattr(DOWNLOAD, download)
    assert len(task_of(tiny_config()).validation.images) == 30
    assert [url.rpartition("/")[2] for url in asked] == ["test_32x32.mat"]


def test_a_failed_download_names_every_file_and_leaves_no_part(data_folder, monkeypatch):
    def fail(url, root, filename, md5):
        Path(root, filename).write_text("half")
        raise URLError("no route")

    monkeypatch.setattr(DOWNLOAD, fail)
    with pytest.raises(BadSetting, match="no route") as caught:
        trainer.inputs(tiny_config())
    for name in ("train_32x32.mat", "MNIST/raw/t10k-labels-idx1-ubyte.gz"):
        assert str(data_folder / name) in caught.value.problem
    assert not list(data_folder.iterdir())


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"data": {"source": "mnsit"}}, "data.source: .*mean mnist"),
        ({"data": {"target": "webcam"}}, "data.target: Office-31 .*office31/webcam/images"),
        ({"model": {"name": "lenet"}}, "data.image_size: .*at least 16"),
        ({"train": {"batch_size": 60_001}}, "train.batch_size: .*60000 images"),
    ],
)
def test_unusable_settings_are_named(sections, message, tiny_digits):
    with pytest.raises(BadSetting, match=message):
        trainer.inputs(tiny_config(**sections))
