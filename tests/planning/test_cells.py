"""From grids, variants and exclusions to configs, and the checks on them."""

# ruff: noqa: E501

import pytest

from sweeper import BadInput

METHODS = """
    from typing import Annotated, Literal
    from pydantic import BaseModel, Field

    class Plain(BaseModel):
        name: Literal["plain"]

    class Fancy(BaseModel):
        name: Literal["fancy"]
        weight: float = Field(1, ge=0)

    class Config(BaseModel):
        method: Annotated[Plain | Fancy, Field(discriminator="name")]
        epochs: int = 1

    def train(config: Config, trial): ...
"""


def cells(project):
    with project.sweep() as sweep:
        runs = {sweep.cache.id_of(run): run for run in sweep.source.runs.values()}
        return [(c.variant, c.point, runs[c.runs[0]].resolved.config) for c in sweep.plan().cells]


def test_a_variant_wins_over_config_and_removes_its_axis(project):
    project.trainer()
    project.study("config: {y: 1}\ngrid: {x: [1, 2]}\nvariants: {full: {}, fixed: {x: 0, y: 5}}")
    assert cells(project) == [
        ("full", {"x": 1}, {"x": 1, "y": 1}),
        ("full", {"x": 2}, {"x": 2, "y": 1}),
        ("fixed", {}, {"x": 0, "y": 5}),
    ]


def test_labelled_groups_move_together_and_exclusions_leave_out(project):
    project.trainer()
    project.study("""
        grid:
          task: {ab: {from_: a, to_: b}, ba: {from_: b, to_: a}}
          x: [1, 2, 3]
        exclude: [{task: ba, x: [2, 3]}, {x: 3}]
    """)
    assert [(c["from_"], c["to_"], c["x"]) for *_, c in cells(project)] == [
        ("a", "b", 1),
        ("a", "b", 2),
        ("b", "a", 1),
    ]


@pytest.mark.parametrize(
    ("design", "wanted"),
    [
        ("leave_one_out", {"full": (1, 1), "no a": (0, 1), "no b": (1, 0)}),
        ("add_one_in", {"none": (0, 0), "only a": (1, 0), "only b": (0, 1)}),
        ("factorial", {"full": (1, 1), "no a": (0, 1), "no b": (1, 0), "no a, no b": (0, 0)}),
    ],
)
def test_an_ablation_generates_its_variants(project, design, wanted):
    project.trainer()
    components = "{a: {a: 0}, b: {b: 0}}"
    project.study(
        f"config: {{a: 1, b: 1}}\nablation: {{design: {design}, components: {components}}}"
    )
    assert {variant: (c["a"], c["b"]) for variant, _, c in cells(project)} == wanted


def test_a_key_of_another_method_is_dropped_and_its_axis_collapses(project):
    project.trainer(METHODS)
    project.study("grid: {method.name: [plain, fancy], method.weight: [1, 2]}")
    assert [point for _, point, _ in cells(project)] == [
        {"method.name": "plain"},
        {"method.name": "fancy", "method.weight": 1},
        {"method.name": "fancy", "method.weight": 2},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("config: {method.name: plain}\ngrid:\n  method.weight: [1, 2]", ":5: grid.method.weight: applies to none"),
        ("config: {method.name: fancy}\ngrid:\n  method.wieght: [1]", ":5: grid.method.wieght: unknown key; did you mean weight?"),
        ("config: {method.name: fancy}\ngrid:\n  method.weight: [1, -1]", ":5: grid.method.weight: must be greater than or equal to 0, not -1"),
        ("config:\n  method.name: fancey", ":4: config.method.name: cannot be 'fancey'; did you mean fancy?"),
        ("config:\n  method.name: fancy\n  weight: 2", ":5: config.weight: unknown key; did you mean method.weight?"),
        ("config: {method.name: fancy}\nvariants:\n  a: {epoch: 2}", ":5: variants.a.epoch: unknown key; did you mean epochs?"),
        ("config: {epochs: 2}", ":1: config.method: is required"),
        ("config: {method.name: fancy}\nsearch:\n  trials: 1\n  space:\n    method.weight: {low: -1, high: 1}", ":7: search.space.method.weight: must be greater"),
    ],
)  # fmt: skip
def test_a_typed_config_is_checked_at_every_point(project, text, message):
    project.trainer(METHODS)
    project.study(text)
    with pytest.raises(BadInput) as raised:
        project.run_ids()
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("trainer=trian.py:train", "did you mean train.py?"),
        ("trainer=train.py:trian", "has no function trian; did you mean train?"),
        ("trainer=udda", "did you mean uda?"),
        ("trainer=no.such:train", "there is no module no.such"),
        ("trainer=broken.py:train", '(?s)broken.py", line 1.*invalid syntax'),
        ("trainer=raises.py:train", "No module named 'absent'"),
        ("trainer=lonely.py:train", "must take two arguments"),
        ("inputs=[tarin.csv]", "inputs: there is no file .*did you mean train.csv?"),
    ],
)
def test_a_missing_trainer_or_file_is_named(project, override, message):
    project.trainer()
    project.study("")
    project.write("broken.py", "def (")
    project.write("raises.py", "import absent")
    project.write("lonely.py", "def train(config): ...")
    project.write("train.csv", "")
    with pytest.raises(BadInput, match=message):
        project.run_ids(override)


def test_a_run_that_cells_share_is_named_after_the_first(project):
    project.trainer()
    project.study("config: {x: 1}\nvariants: {full: {}, same: {x: 1}}")
    with project.sweep() as sweep:
        (run,) = sweep.source.runs.values()
    assert run.resolved.coordinates == {"variant": "full"}
