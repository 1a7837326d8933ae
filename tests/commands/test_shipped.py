"""Every shipped study, for a few steps."""

import json
import shutil

import pytest

from sweeper.report.write import write_tables
from sweeper.study.load import load_study
from tests.project import REPOSITORY
from tests.trainers.runs import write_images
from tests.without_ray import work_through

STUDIES = sorted((REPOSITORY / "studies").glob("*.yaml"))
TINY_BACKBONE = "test_resnet.r160_in1k"
SMALLER = {
    "controls": [
        f"variants.{name}.train.iterations=2"
        for name in ("adapted", "source only", "pretraining only")
    ],
    "lambda_grid": ["grid.method.lambda_h=[0, 1]", "grid.method.lambda_fa=[0, 1]"],
    "mpfan_mu_margin": ["grid.method.mu=[0.8]", "grid.method.margin=[0.5, 2]"],
    "mpfan_partitions": ["config.data={source: mnist5k, target: optdigits}"],
    "mpfan_table2": ["exclude=[{task: [A → W, W → D, A → D, D → A, W → A]}]"],
    "famcd_steps": ["grid.method.generator_steps=[1, 2]"],
}


def made_up_office(project):
    import timm
    import torch

    for domain in ("dslr", "webcam"):
        folder = project.folder.parent / "data/office31" / domain / "images"
        write_images(folder, [f"class{number}" for number in range(31)], count=2)
    torch.save(timm.create_model(TINY_BACKBONE).state_dict(), project.folder / "weights.pt")
    model = f"{{backbone: {TINY_BACKBONE}, weights: weights.pt, bottleneck: 8}}"
    return [f"config.model={model}", "config.data.image_size=32"]


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.stem)
def test_a_shipped_study_runs_to_its_report(project, path):
    shutil.copytree(path.parent, project.folder, dirs_exist_ok=True)
    shutil.copy(path, project.folder / "study.yaml")
    study = load_study(path, "paper").study
    short = ["seeds=1", "config.train={iterations: 2, batch_size: 8}"]
    if study.search:
        short += ["search.trials=2", "search.confirm={top: 1, seeds: 1}"]
    if path.stem == "mpfan_table2":
        short += made_up_office(project)
    short += SMALLER.get(path.stem, [])
    results = project.results(work_through(project, *short))
    assert set(results.trials.status) == {"done"}, set(results.trials.error)
    if path.stem == "famcd_skew":  # each skew has a test set, and so a best, of its own
        assert results.summary.groupby("data.target_imbalance").best.sum().tolist() == [1, 1, 1]
    is_oracle = "an oracle choice: it uses test labels" in json.dumps(results.best)
    assert is_oracle == (path.stem != "source_only")  # which has nothing to choose among
    assert (project.folder / "table.tex") in write_tables(results, project.folder)
