"""Which run goes next, with what, and when a study gives up."""

import shutil
from datetime import UTC, datetime

import pytest

from sweeper import BadSetting
from sweeper.execution.job import Outcome
from sweeper.execution.machine import Node
from sweeper.execution.placement import Placement
from sweeper.store.record import Environment, Record, error_kind
from sweeper.study.schema import Resources
from tests.without_ray import scheduler_of, work_through

FAILS_IF = """
    def train(config, trial):
        note(config["x"], config["y"])
        if {}:
            raise ValueError(f"no good at {{config['x']}}")
        return {{"score": 1}}
"""
GRID = "grid: {x: {from: 1, to: 4}, y: {from: 1, to: 6}}"


def outcome(job, store, error=None, gpu_memory=None):
    (run,) = job.runs
    record = Record(
        run_id=run.id,
        key=run.key,
        status="failed" if error else "done",
        seed=0,
        trainer="",
        config=run.resolved.config,
        code="",
        error=error,
        finished_at=datetime.now(UTC),
        seconds=1,
        environment=Environment(gpu_memory=gpu_memory),
    )
    store.write(record)
    return Outcome(records=[record])


@pytest.mark.parametrize(
    ("condition", "keep_going", "tried"),
    [("True", False, 5), ("True", True, 24), ("config['x'] <= 2", False, 24)],
)
def test_a_study_stops_early_only_if_the_error_is_everywhere(project, condition, keep_going, tried):
    project.trainer(FAILS_IF.format(condition))
    project.study(GRID)
    work_through(project, keep_going=keep_going)
    assert len(project.notes()) == tried


def test_failed_runs_are_tried_again_after_those_never_tried(project):
    project.trainer(FAILS_IF.format("config['x'] == 1 and not flag('mended')"))
    project.study("config: {y: 0}\ngrid: {x: [1, 2]}")
    work_through(project)
    project.flag("mended")
    project.notes(clear=True)
    plan = work_through(project, "grid.x=[1, 2, 3]")
    assert project.notes() == [[3, 0], [1, 0]]
    assert {record.status for record in project.store.records_of(plan).values()} == {"done"}


def test_runs_share_a_gpu_by_measured_memory_and_out_of_memory_is_retried_alone(project):
    project.trainer()
    project.study("grid: {x: {from: 1, to: 9}}")
    with project.sweep() as sweep:
        scheduler = scheduler_of(sweep, Node(cpus=8, gpus=1))
        first = scheduler.next_job()
        scheduler.finished(first, outcome(first, project.store, gpu_memory=0.25))
        crowded = scheduler.next_job()
        full = "OutOfMemoryError: CUDA out of memory"
        scheduler.finished(crowded, outcome(crowded, project.store, full))
        alone = scheduler.next_job()
        assert scheduler.next_job() is None  # or it would take the room that the retry waits for
        scheduler.finished(alone, outcome(alone, project.store, full))
        last = scheduler.next_job()
    assert [job.gpus for job in (first, crowded, alone, last)] == [1, 0.3333, 1, 0.3333]
    assert alone.run_ids == crowded.run_ids and last.runs[0].resolved.given == {"x": 3}


@pytest.mark.parametrize(("nodes_lost", "tries"), [(0, 2), (2, 4)])
def test_a_crash_gets_one_retry_and_a_lost_node_uses_up_none(project, nodes_lost, tries):
    project.trainer()
    project.study("config: {x: 1}")
    with project.sweep() as sweep:
        scheduler, tried = scheduler_of(sweep), 0
        while found := scheduler.next_job():
            scheduler.crashed(found, nodes_lost, "gone")
            tried += 1
    assert (tried, [record.status for record in project.records()]) == (tries, ["failed"])


def test_a_damaged_record_is_named_and_costs_only_its_run(project, caplog):
    project.trainer()
    project.study("grid: {x: [1, 2, 3]}")
    second = work_through(project).run_ids[1]
    (path,) = project.store.folder(second).glob("*.json")
    path.write_bytes(path.read_bytes()[:100])
    project.notes(clear=True)
    work_through(project)
    assert project.notes() == [[2, 0]] and str(path) in caplog.text


def test_results_folders_merge_by_copying_and_a_finished_attempt_wins(project):
    project.trainer(FAILS_IF.format("flag('broken')"))
    project.study("config: {y: 0}\ngrid: {x: [1, 2]}")
    work_through(project)
    other = project.store.root.rename(project.folder / "other")
    work_through(project, "grid.x=[3]")
    project.flag("broken")
    work_through(project, "grid.x=[2]")
    shutil.copytree(other, project.store.root, dirs_exist_ok=True)
    project.notes(clear=True)
    merged = project.store.records_of(work_through(project, "grid.x=[1, 2, 3]")).values()
    assert [record.status for record in merged] == ["done"] * 3 and not project.notes()


def test_the_record_of_a_crash_says_whose_it_is_as_a_workers_does(project):
    project.trainer()
    project.study("config: {x: 1}")
    with project.sweep() as sweep:
        scheduler = scheduler_of(sweep)
        while found := scheduler.next_job():
            scheduler.crashed(found, 0, "gone")
    (record,) = project.records()
    assert (record.project, record.group) == ("..", [record.run_id])


def test_a_cluster_of_one_node_is_not_called_this_machine():
    with pytest.raises(BadSetting, match="the cluster's nodes have 2 CPUs and 0 GPUs"):
        Placement(Resources(cpus=3), [Node(cpus=2, gpus=0)], on_cluster=True)


def test_errors_are_of_one_kind_whatever_their_numbers():
    errors = ["<Net at 0x7fa3> got -1.5e+03", "<Net at 0x10bc> got 2"]
    assert set(map(error_kind, errors)) == {"<Net at #> got #"}


@pytest.mark.parametrize(("key", "shared"), [("late.margin", ["warm-up"]), ("later", [])])
def test_a_search_within_a_late_section_shares_the_stage_before_it(project, key, shared):
    project.trainer("""
        import sweeper
        train = sweeper.Trainer(train=lambda c, t: None, stages=lambda c: {"warm-up": {"late"}})
    """)
    project.study(f"search: {{space: {{{key}: [1, 2]}}, trials: 2, parallel: 1}}")
    with project.sweep() as sweep:
        job = scheduler_of(sweep).next_job()
    assert list(job.shared_stages) == shared


def test_a_search_resolves_each_draw_once(project):
    project.trainer("""
        import sweeper
        train = sweeper.Trainer(train=lambda c, t: None, inputs=lambda c: note(c["x"]) or {})
    """)
    project.study("search: {space: {x: {low: 0.0, high: 1}}, trials: 3}")
    project.run_ids()
    assert len(project.notes()) == 2 + 3  # both ends of the range are checked first


def test_a_run_is_told_the_precision_of_the_studys_finished_runs(project):
    project.trainer("""
        def train(config, trial):
            note(trial.earlier_precision)
            trial.precision = "bf16" if config["x"] == 3 else "fp32"
            return {"score": 1}
    """)
    project.study("grid: {x: [1, 2]}")
    for grid in ("[1, 2]", "[1, 2, 3]", "[1, 2, 3, 4]"):
        work_through(project, f"grid.x={grid}")
    assert project.notes() == [[None], ["fp32"], ["fp32"], [None]]
