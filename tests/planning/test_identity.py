"""What makes two runs the same run."""

import pytest

import sweeper
from sweeper import BadInput
from sweeper.commands.plan import plan_summary
from tests.project import HEAD
from tests.without_ray import work_through

TYPED = """
    from dataclasses import dataclass

    @dataclass
    class Config:
        x: float
        depth: int = 3

    def train(config: Config, trial):
        note(config.x)
        return {"score": config.x}
"""


def reasons(project, *overrides):
    with project.sweep(*overrides) as sweep:
        return plan_summary(sweep)["reasons"]


def test_name_order_spelling_and_resources_are_no_part_of_it(project):
    project.trainer()
    project.study("grid: {x: [1e-4, 1e-3], y: [a, b]}")
    first = project.run_ids()
    project.study("name: other\nresources: {cpus: 2}\ngrid: {y: [b, a], x: [0.001, 0.0001]}")
    assert sorted(project.run_ids()) == sorted(first) and len(first) == 4


def test_one_and_one_point_zero_differ_unless_the_config_is_typed(project):
    project.study("config: {x: 1}")
    project.trainer()
    assert project.run_ids() != project.run_ids("config.x=1.0")
    project.trainer(TYPED)
    assert project.run_ids() == project.run_ids("config.x=1.0", "config.depth=3")


@pytest.mark.parametrize(
    "importing",
    [
        "import parts.net",
        "def later():\n    from parts import net",
        "import importlib\ndef later(name):\n    importlib.import_module(f'parts.{name}')",
        "import sys\nsys.path.append(str(Path(__file__).parent / 'parts'))\nimport net",
    ],
)
def test_code_counts_however_it_is_imported_but_its_comments_do_not(project, importing):
    project.trainer(f"{importing}\ndef train(config, trial): ...")
    project.study("")
    project.write("parts/net.py", "WIDTH = 1")
    first = project.run_ids()
    project.write("parts/net.py", '"""The net."""\nWIDTH = (  1 )  # wide enough\n')
    assert project.run_ids() == first
    project.write("parts/net.py", "WIDTH = 2")
    assert project.run_ids() != first


def test_a_data_file_counts_by_content_and_an_output_does_not(project):
    project.trainer()
    project.study("config: {x: 1, data: data/a.csv, out_dir: out}\ninputs: [vocabulary]")
    project.write("data/a.csv", "1,2")
    project.write("vocabulary/words", "a")
    work_through(project)
    project.write("out/model", "new")
    project.write("moved.csv", "1,2")
    assert reasons(project) == reasons(project, "config.data=moved.csv") == {}
    project.write("data/a.csv", "1,3")
    assert reasons(project) == {"data changed: data": 1}
    project.write("vocabulary/words", "b")
    assert reasons(project, "config.data=moved.csv") != {}


def test_plan_names_each_data_file_once(project):
    project.trainer()
    project.study("config: {data: data/a.csv}\ngrid: {x: [1, 2]}\ninputs: [vocabulary]")
    project.write("data/a.csv", "1,2")
    project.write("vocabulary/words", "a")
    assert "Data in the runs' ids: vocabulary, data/a.csv\n" in project.sweeper(
        "plan", "study.yaml"
    )


def test_what_a_trainer_creates_does_not_become_an_input(project):
    project.trainer("""
        def train(config, trial):
            Path(config["data"]).mkdir(exist_ok=True)
            for name in (config["ckpt"], config["data"] + "/download"):
                Path(name).write_text(str(config["x"]))
            return {"score": 1}
    """)
    project.study("config: {ckpt: best.pt, data: downloads}\ngrid: {x: [1, 2]}")
    work_through(project)
    assert reasons(project) == {}
    with pytest.raises(BadInput, match="no setting or argument is called dta"):
        reasons(project, "untracked=[dta]")


def test_a_table_that_the_source_names_counts_unless_it_is_written(project):
    project.trainer("""
        def train(config, trial, table="data/houses.csv"):
            Path("scores.csv").write_text(str(time.time()))
            return {"score": len(open(table).read())}
    """)
    project.study("seeds: 2")
    project.write("data/houses.csv", "1")
    project.write("scores.csv", "from a run by hand")
    work_through(project)
    assert reasons(project) == {}
    project.write("data/houses.csv", "12")
    assert reasons(project) == {"data changed: source (data/houses.csv)": 2}


@pytest.mark.parametrize(
    "path",
    [
        'os.path.join("data", "raw", "houses.tsv")',
        'Path(__file__).parent / "data/raw" / "houses.tsv"',
        'f"{RAW}/houses.tsv"',
        'RAW + "/houses.tsv"',
    ],
)
def test_a_table_counts_however_the_source_joins_its_path(project, path):
    project.trainer(f"""
        RAW = {'"data/raw"' if "RAW" in path else None}

        def train(config, trial):
            # "data" and "data/raw" are where nothing is saved
            own = os.path.join("mine", "times.csv")
            Path(own).write_text(str(time.time()))
            return {{"score": len(open({path}).read())}}
    """)
    project.study("seeds: 2")
    project.write("data/raw/houses.tsv", "1")
    project.write("houses.tsv", "an old copy")
    project.write("mine/times.csv", "from a run by hand")
    work_through(project)
    assert reasons(project) == {}
    project.write("data/raw/houses.tsv", "12")
    assert reasons(project) == {"data changed: source (data/raw/houses.tsv)": 2}


def test_a_report_knows_that_its_trainer_has_changed_since(project):
    project.trainer()
    path = project.study("config: {x: 1, data: a.csv}")
    project.write("a.csv", "1")
    work_through(project)
    assert sweeper.load(path, results=project.store.root).plan.changed_since == []
    project.trainer("def train(config, trial): return {'score': 10}")
    project.write("a.csv", "2")
    plan = sweeper.load(path, results=project.store.root).plan
    assert plan.changed_since == ["train.py", "a.csv"]


def test_whole_bounds_give_floats_where_the_config_is_typed_so(project):
    project.trainer(TYPED)
    project.study("search: {space: {x: {low: 0, high: 1}, depth: {low: 1, high: 2}}, trials: 6}")
    drawn = [cell.drawn for cell in work_through(project).cells]
    assert len({p["x"] for p in drawn}) == 6 and {repr(p["depth"]) for p in drawn} <= {"1", "2"}


def test_edited_code_runs_again_and_the_old_records_stay(project):
    project.study("grid: {x: [1, 2]}")
    project.trainer()
    old = work_through(project).run_ids
    project.trainer("def train(config, trial): return {'score': -config['x']}")
    assert reasons(project) == {"code changed: train.py": 2}
    plan = work_through(project)
    assert [r.metrics["score"] for r in project.store.records_of(plan).values()] == [-1, -2]
    assert [r.metrics["score"] for r in project.store.records(old).values()] == [1, 4]


def test_accepted_code_stays_accepted_and_covers_a_new_setting_at_its_default_only(project):
    project.study("grid: {x: [1, 2]}")
    project.trainer(TYPED)
    work_through(project)
    project.trainer(TYPED.replace("depth: int = 3", "depth: int = 3\n        decay: float = 0"))
    project.notes(clear=True)
    work_through(project, "grid.decay=[0, 0.5]", accept_code=True)
    assert sorted(project.notes()) == [[1.0], [2.0]]
    assert reasons(project) == {}
    assert sum(record.accepted_from is not None for record in project.records()) == 2


def test_another_projects_runs_are_never_accepted(project):
    project.study("config: {x: 1}")
    for name, score in (("a", 1), ("b", 2)):
        project.write(f"{name}/train.py", f"def train(config, trial): return {{'score': {score}}}")
        plan = work_through(project, f"trainer={name}/train.py:train", accept_code=True)
        assert project.store.record(plan.run_ids[0]).metrics["score"] == score


def test_a_length_that_another_overrules_is_refused(project):
    head = HEAD.replace("train.py:train", "uda")
    data = "data: {source: mnist5k, target: optdigits}"
    project.study(f"config: {{{data}, train: {{epochs: 2, iterations: 9}}}}", head)
    for override in ("config.train.epochs=5", "grid.train.epochs=[1, 2]"):
        with pytest.raises(BadInput, match=r"train\.epochs: applies to none"):
            project.run_ids(override)
    assert project.run_ids("config.train={epochs: 5, iterations: null}") != project.run_ids()


def test_a_method_does_not_depend_on_the_code_of_the_others(project):
    head = HEAD.replace("train.py:train", "uda")
    project.study("config: {method.name: dann, data: {source: mnist5k, target: optdigits}}", head)
    with project.sweep() as sweep:
        (run,) = sweep.source.runs.values()
    assert {"trainers/loop.py", "trainers/methods/dann.py"} <= run.recipe.code.keys()
    assert "trainers/methods/famcd.py" not in run.recipe.code
