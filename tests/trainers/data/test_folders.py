import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from sweeper.errors import BadSetting
from tests.trainers.runs import prepared, run, task_of, tiny_config, write_images
from trainers.data.image_folder import read_images
from trainers.data.images import Images
from trainers.uda import trainer


def test_subfolders_are_classes_and_other_files_are_ignored(folders):
    for stray in ("notes.txt", "cat/._0.png"):
        Path(folders["source"], stray).write_text("not an image")
    task = task_of(tiny_config(data=folders | {"image_size": 20}))
    assert task.classes == ["bird", "cat", "dog"]
    for images, labels in [
        (task.training.source, task.training.labels),
        (task.validation.images, task.validation.labels),
        (task.test, task.test_labels),
    ]:
        taken = images.take(torch.arange(len(images))[None], torch.float32)[0]
        assert torch.equal(taken.mean((1, 3)).argmax(1) // 6, labels)
    assert (len(task.training.source), len(task.validation.images)) == (27, 3)


def test_office31_is_found_by_name_and_trains_on_everything(data_folder):
    for domain in ("amazon", "dslr"):
        write_images(data_folder / "office31" / domain / "images", ["bike", "mug"], count=10)
    config = tiny_config(data={"source": "amazon", "target": "dslr"})
    task = task_of(config)
    assert (len(task.training.source), task.validation) == (20, None)
    assert trainer.inputs(config)["data.source"].description == "Amazon → DSLR"


def test_a_target_without_labels_has_validators_but_no_accuracy(folders, tmp_path):
    target = write_images(tmp_path / "loose", [""], count=20)
    config = tiny_config(data=folders | {"target": target}, train={"keep_predictions": True})
    trial = run(config, tmp_path)
    assert "target_accuracy" not in trial.curve[-1]
    assert trainer.validators.keys() <= trial.curve[-1].keys()
    assert np.load(trial.dir / "predictions.npz")["label"].tolist() == [-1] * 20


def test_images_are_decoded_once_wherever_the_folder_lies(folders, tmp_path, monkeypatch):
    first = prepared(tiny_config(data=folders))
    monkeypatch.setattr(Image, "open", None)
    moved = shutil.move(folders["source"], tmp_path / "moved")
    assert prepared(tiny_config(data=folders | {"source": str(moved)})) == first


def test_moving_an_image_to_another_class_is_new_data(folders):
    before = trainer.inputs(tiny_config(data=folders))["data.source"].digest
    Path(folders["source"], "bird/9.png").rename(Path(folders["source"], "cat/-1.png"))
    assert trainer.inputs(tiny_config(data=folders))["data.source"].digest != before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda at: (at / "cat/3.png").write_text("?"), r"cannot read the image .*cat/3\.png"),
        (lambda at: (at / "cat/x.png").symlink_to("gone"), r"cannot read the image .*cat/x\.png"),
        (lambda at: (at / "cat").rename(at / "cow"), "source has cat and only the target has cow"),
        (lambda at: (at / "cat/3.png").rename(at / "3.png"), r"3\.png lies beside the class"),
        (lambda at: [file.unlink() for file in at.glob("*/*")], "holds no images"),
    ],
)
def test_a_bad_folder_is_named_with_the_file_or_class(damage, message, folders):
    damage(Path(folders["target"]))
    with pytest.raises(BadSetting, match=f"data.target: .*{message}"):
        prepared(tiny_config(data=folders))


def test_labels_are_needed_for_a_source_and_for_a_skew(folders, tmp_path):
    loose = write_images(tmp_path / "loose", [""], count=20)
    with pytest.raises(BadSetting, match=r"data\.source: .*subfolders"):
        trainer.inputs(tiny_config(data=folders | {"source": loose}))
    with pytest.raises(BadSetting, match=r"data\.target_imbalance: .*no labels"):
        trainer.inputs(tiny_config(data=folders | {"target": loose, "target_imbalance": 2}))


def test_a_skew_that_leaves_less_than_a_batch_is_refused_before_training(folders):
    with pytest.raises(BadSetting, match=r"train\.batch_size: .*12 images"):
        trainer.inputs(tiny_config(data=folders | {"target_imbalance": 8}))


def test_deep_and_rotated_images_are_read_as_they_look(tmp_path):
    Image.fromarray(np.full((8, 8), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    exif = Image.Exif()
    exif[0x0112] = 3  # upside down
    Image.fromarray(np.repeat(np.uint8([0, 255]), 32).reshape(8, 8)).save(
        tmp_path / "turned.png", exif=exif
    )
    ((deep, turned),) = read_images([tmp_path / "deep.png", tmp_path / "turned.png"], 8, 1)
    assert (deep.unique().tolist(), turned[0, 0].item()) == ([128], 255)


def test_crops_are_central_unless_they_are_drawn():
    picture = torch.arange(16, dtype=torch.uint8).view(4, 4)
    images, rows = Images(picture.view(1, 4, 4, 1), 1, crop=2), torch.zeros(1, 300).long()

    def crops(*streams):
        taken = (images.take(rows, torch.float32, streams) + 1) * 127.5
        return {tuple(crop.flatten().round().tolist()) for crop in taken[0]}

    assert crops() == {(5, 6, 9, 10)}
    windows = picture.unfold(0, 2, 1).unfold(1, 2, 1).flatten(0, 1)
    every = {tuple(crop.flatten().tolist()) for crop in [*windows, *windows.flip(2)]}
    assert crops(torch.Generator().manual_seed(0)) == every


@pytest.mark.parametrize(
    ("name", "pixels", "wanted"),
    [
        ("deep.pgm", np.array([[0, 32896], [65535, 0]], np.uint16), [0, 128, 255, 0]),
        ("deep.png", np.array([[0, 32896], [65535, 0]], np.uint16), [0, 128, 255, 0]),
        ("float.tiff", np.array([[0, 0.2], [1, 0]], np.float32), [0, 51, 255, 0]),
        ("signed.tiff", np.array([[-1, -0.6], [1, -1]], np.float32), [0, 51, 255, 0]),
        ("black.png", np.array([[[0, 0], [0, 255]], [[0, 0]] * 2], np.uint8), [255, 0, 255, 255]),
        ("white.png", np.array([[[0, 0], [255, 255]], [[0, 0]] * 2], np.uint8), [0, 255, 0, 0]),
    ],
)
def test_deep_and_transparent_images_show_their_picture(tmp_path, name, pixels, wanted):
    Image.fromarray(pixels).save(tmp_path / name)
    assert next(read_images([tmp_path / name], 2, 1)).flatten().tolist() == wanted
