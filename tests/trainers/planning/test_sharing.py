"""A wrong declaration would silently give wrong results, so every declared key is tried."""

import json
import re

import pytest
import torch

from sweeper.study.settings import flatten
from tests.project import Project
from tests.trainers.method_runs import small_config
from tests.without_ray import work_through
from trainers.methods import METHODS

pytestmark = pytest.mark.usefixtures("tiny_digits")
HEAD = "trainer: uda\nmetric: {name: target_accuracy, mode: max}\n"
STAGED = [name for name, method in METHODS.items() if method.stages]
EXTENDABLE = [name for name, method in METHODS.items() if method.extendable]
OTHER_VALUES = {
    "optim": {"name": "sgd", "lr": 0.02, "weight_decay": 0.1, "schedule": "taper"},
    "method.discriminator_width": 6,
    "method.discriminator_dropout": 0.5,
    "method.align_features": False,
    "method.accuracy_gate": 0.99,
    "method.pretrain_length": 1.5,
    "method.pretrain_lr": 0.01,
    "method.pretrain_weight_decay": 0.1,
    "method.source_weight": 0.0,
    "method.balance_classes": False,
    "method.adversarial_weight": 0.0,
    "method.warmup_epochs": 0.0,
    "method.align_every": 1,
    "method.cluster_sample": 3,
    "method.partitions": "single",
    "method.cluster_share": 0.4,
    "method.allow_single_cluster": True,
    "method.pruning": False,
    "method.mu": 0.1,
    "method.margin": 2.0,
    "method.centroid_weight": 0.0,
    "method.centroid_momentum": 0.1,
    "method.contrastive_weight": 0.0,
    "method.icl_stages": 0,
    "method.icl_length": 0.25,
    "method.icl_lr": 0.01,
    "method.icl_with_source": True,
    "method.icl_share": 1.0,
}
# Of runs with 4 iterations in their main phase, 1 of which is the warm-up.
STAGE_ENDS = {
    "adda": {"pretrain": 3},
    "cycada": {"translate": 3, "pretrain": 5},
    "mpfan": {"pretrain": 7, "warm-up": 9, "adapt": 11},
    "pfan": {"warm-up": 1},
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def project_of(folder, config, variants=None):
    project = Project(folder)
    study = {"config": config.model_dump(exclude_none=True), "variants": variants or {}}
    if any("optim" in variant for variant in study["variants"].values()):
        del study["config"]["optim"]  # one optimiser's keys are refused by another
    project.study("".join(f"{key}: {json.dumps(v)}\n" for key, v in study.items() if v), HEAD)
    return project


def outcomes(project, *overrides):
    """By run id: its record, its weights and tables, and the step from which it went on."""
    found = {}
    for record in project.store.records_of(work_through(project, *overrides)).values():
        assert record.status == "done", record.traceback
        files = project.store.files(record.run_id)
        networks = torch.load(files / "model.pt", weights_only=True)["networks"]
        kept = {key: value.tolist() for key, value in flatten(networks).items()}
        kept |= {table.name: table.read_text() for table in files.glob("*.csv")}
        start = re.search(r"after step (\d+)", project.store.log_tail(record.run_id, 99))
        found[record.run_id] = record, kept, int(start[1]) if start else 0
    return found


def assert_sharing_changes_nothing(folder, config, variants):
    """Returns the step from which each variant went on."""
    shared = outcomes(project_of(folder / "shared", config, variants))
    apart = outcomes(project_of(folder / "apart", config, variants), "checkpoints.share=false")
    for run_id, (record, kept, start) in apart.items():
        assert (shared[run_id][0].curve, start) == (record.curve, 0)
        assert shared[run_id][1] == kept
    return dict(zip(variants, (start for *_, start in shared.values()), strict=True))


@pytest.mark.parametrize("name", STAGED)
def test_each_late_key_forks_from_its_stage_and_changes_no_number(name, tmp_path):
    config = small_config(name)
    other_space = {"features": "logits", "logits": "features"}[config.method.align_on]
    values = OTHER_VALUES | {"method.align_on": other_space}
    stages = METHODS[name].stages
    starts = {key: STAGE_ENDS[name][stage.name] for stage in stages for key in stage.then}
    given = flatten(config.model_dump())
    assert all(given.get(key) != values[key] for key in starts)
    variants = {"leader": {}} | {key: {key: values[key]} for key in starts}
    assert assert_sharing_changes_nothing(tmp_path, config, variants) == {"leader": 0} | starts


@pytest.mark.parametrize(
    ("name", "key", "values"),
    [("mpfan", "method.icl_stages", [0, 2]), ("adda", "method.align_features", [False, True])],
)
def test_a_run_can_go_on_from_one_that_ended_with_the_stage(name, key, values, tmp_path):
    variants = {"short": {key: values[0]}, "long": {key: values[1]}}
    starts = assert_sharing_changes_nothing(tmp_path, small_config(name), variants)
    assert starts == {"short": 0, "long": max(STAGE_ENDS[name].values())}


def lengthened(folder, config, length):
    project = project_of(folder, config)
    outcomes(project, "checkpoints.keep=true")
    (outcome,) = outcomes(project, *length).values()
    return outcome


@pytest.mark.parametrize("name", EXTENDABLE)
def test_a_longer_run_goes_on_from_a_kept_one_to_the_same_result(name, tmp_path):
    """The longer run's last report averages over iterations 9 and 10, one from each sitting."""
    config = small_config(name, iterations=9)
    longer = ["config.train.iterations=null", "config.train.epochs=2"]
    record, kept, start = lengthened(tmp_path / "twice", config, longer)
    ((whole, whole_kept, _),) = outcomes(project_of(tmp_path / "once", config), *longer).values()
    assert (start, record.curve[-1]) == (9, whole.curve[-1])
    assert kept == whole_kept


@pytest.mark.parametrize(
    ("name", "schedule"), [("source_only", "anneal"), ("dann", "constant"), ("adda", "constant")]
)
def test_a_run_whose_steps_depend_on_its_length_starts_anew(name, schedule, tmp_path):
    config = small_config(name, optim={"name": "sgd", "schedule": schedule})
    *_, start = lengthened(tmp_path / "twice", config, ["config.train.iterations=6"])
    assert start == 0
