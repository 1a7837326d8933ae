import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.trainers.runs import run, tiny_config
from trainers.classifier import Classifier
from trainers.loop import artifacts


def test_nothing_is_kept_unless_asked_for(tiny_digits, tmp_path):
    assert not run(tiny_config(), tmp_path / "run").dir.exists()


def test_predictions_and_embedding_agree_with_the_score(tiny_digits, tmp_path, monkeypatch):
    monkeypatch.setattr(artifacts, "EMBEDDED_PER_DOMAIN", 50)
    trial = run(tiny_config(train={"keep_predictions": True, "precision": "bf16"}), tmp_path)
    found, embedding = (np.load(tmp_path / f"{name}.npz") for name in ("predictions", "embedding"))
    accuracy = 100 * (found["prediction"] == found["label"]).mean()
    assert accuracy == pytest.approx(trial.curve[-1]["target_accuracy"])
    assert found["probabilities"].sum(1) == pytest.approx(np.ones(40))
    assert found["classes"].tolist() == list("0123456789")
    assert embedding["features"].shape == (90, 16)
    assert embedding["domain"].tolist() == [0] * 50 + [1] * 40
    for name in ("label", "prediction"):
        assert embedding[name][50:].tolist() == found[name].tolist()


@pytest.mark.parametrize("method", ["famcd", "adda", "mpfan"])
def test_a_kept_model_predicts_as_its_run_did_without_the_data(
    method, folders, data_folder, tmp_path
):
    train = {"keep_model": True, "keep_predictions": True}
    run(tiny_config(method={"name": method}, data=folders, train=train), tmp_path)
    shutil.rmtree(data_folder)
    shutil.rmtree(folders["source"])
    classifier, files = Classifier(tmp_path), sorted(Path(folders["target"]).glob("*/*"))
    expected = np.load(tmp_path / "predictions.npz")
    assert classifier.probabilities(files) == pytest.approx(expected["probabilities"], abs=1e-6)
    assert classifier.predict(files) == expected["classes"][expected["prediction"]].tolist()
