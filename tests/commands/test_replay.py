"""What `sweeper replay` makes of a run that it has trained again."""

import pytest

from tests.without_ray import work_through

TRAINER = """
    def train(config, trial):
        trial.precision = os.environ.get("PRECISION", "fp32")
        trial.report(score=1, norm=float(os.environ.get("NORM", "nan")))
        if "BREAK" in os.environ:
            raise OSError
        trial.report(score=float(os.environ.get("SCORE", 2)), norm=0)
"""
DIFFER = "The metrics differ from the recorded run's"


def recorded(project):
    project.trainer(TRAINER)
    project.study("")
    return work_through(project).run_ids[0]


@pytest.mark.parametrize(
    ("now", "ending"),
    [
        ({}, "The metrics are identical to the recorded run's."),
        ({"NORM": "3"}, f"{DIFFER}: norm. The final score is the same."),
        (
            {"SCORE": "1.75", "PRECISION": "bf16"},
            f"{DIFFER}: score. The final score differs by -0.25.\n"
            "The precision differs: bf16 now, fp32 when recorded.",
        ),
    ],
)
def test_it_ends_with_a_verdict(project, now, ending):
    run_id = recorded(project)
    project.environment |= now
    assert project.sweeper("replay", run_id).endswith(f"\n{ending}\n")


@pytest.mark.real_ray
def test_a_run_cut_short_on_another_device_is_compared_as_far_as_it_came(project, monkeypatch):
    monkeypatch.setenv("BREAK", "1")
    monkeypatch.setattr("sweeper.execution.worker.worker.processor", lambda: "an abacus")
    *_, verdict, device = project.sweeper("replay", recorded(project)).splitlines()
    assert verdict.endswith("identical to the recorded run's over the 1 report that it made.")
    assert device.startswith("The device differs") and device.endswith("an abacus when recorded.")
