"""Study files as people write and save them."""

import json
import time
from decimal import Decimal

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sweeper import BadInput
from sweeper.study.axes import axis_values
from sweeper.study.json_schema import study_schema
from sweeper.study.load import load_study
from sweeper.study.resolved import resolved_yaml
from sweeper.study.scalars import plain_value
from sweeper.study.yaml_text import Key, Origin, read_yaml
from tests.project import HEAD, REPOSITORY

CLEAN = HEAD + "config:\n  name: café\n  optim:\n    lr: 0.0001\ngrid:\n  x: [0.3, 1000]\n"
SHIPPED = sorted((REPOSITORY / "studies").glob("*.yaml"))
seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def loaded(project, text, profile=None, overrides=(), gpu=False):
    return load_study(project.study(text), profile, overrides, lambda _: gpu)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("  ", "\t").encode(),
        CLEAN.replace(": ", ":\t").encode(),
        CLEAN.replace(" ", "\xa0").encode(),
        CLEAN.replace("0.0001", "1e-4").replace("0.3", "0.30").replace("1000", "1_000").encode(),
        CLEAN.replace("0.0001", "1E-04").replace("0.3", ".3").encode(),
        CLEAN.replace("optim:\n    lr", "optim.lr").encode(),
        f"---\n{CLEAN}...\n".encode(),
    ],
)
def test_a_file_means_the_same_however_it_is_saved(project, content):
    (path := project.folder / "study.yaml").write_bytes(content)
    study = load_study(path).study
    assert study.config == {"name": "café", "optim.lr": 0.0001}
    assert repr(study.grid) == "{'x': [0.3, 1000]}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 3", ":3: seed: unknown key; did you mean seeds?"),
        ("search: {space: {x: {min: 1, max: 2}}, trials: 2}", "x: a dimension is {low:"),
        ("command: [python, {lr}]", 'command.1: must be quoted, as "{lr}"'),
        ("gird: {x: [1]}", ":3: gird: unknown key; did you mean grid?"),
        ("resources:\n  gpu: 1", ":4: resources.gpu: unknown key; did you mean gpus?"),
        ("resources:\n  cpus: 0", ":4: resources.cpus: must be greater than or equal to 1, not 0"),
        ("grid:\n  x: []", ":4: x: an axis needs at least one value"),
        ("grid:\n  x:", ":4: grid.x: is empty"),
        ("grid:\n  x: 3", ":4: x: an axis is a list"),
        ("grid:\n  x: [0.3, 0.30]", ":4: x: 0.3 is listed twice"),
        ("grid:\n  x: {from: 0, to: 1, step: 0.3}", ":4: x: steps of 0.3 from 0 do not arrive"),
        ("grid:\n  x: {from: 0, to: 1, stpe: 1}", "did you mean step?"),
        ("grid:\n  m: {a: {w: [1]}, b: {w: [2]}}", "nested axes or as labelled groups"),
        ("config:\n  x: 1\n  x: 2", ":5: config.x: given twice; the first is at"),
        ("config:\n  a.b: 1\n  a: {b: 2}", ":5: a.b: given twice"),
        ("config:\n  a: 1\n  a.b: 2", ":5: a.b: cannot be set"),
        ("config:\n  x: no", ":4: config.x: no can be read in two ways: write true or false"),
        ("config:\n  x: None", "write null"),
        ("config:\n  x: 010", "leading zeros"),
        ("config:\n  x: 1,000", "write a number like 1000"),
        ("grid:\n  x: [1,000]", "thousands"),
        ("config: {lr:0.1}", "with colon and space"),
        ("config:\n  x: [1\nseeds: 2", "not valid YAML"),
        ("config: !!python/object:os.system {}", "is not supported"),
        ("seeds: 0", ":3: seeds: must be between 1"),
        ("seeds: [1, 1]", "listed twice"),
        ("name: ../up", ":3: name: '../up' cannot name the report's folder"),
        ("name: runs", "cannot name the report's folder"),
        ("variants: {a: {}}\nbaseline: b", ":4: baseline: is no variant"),
        ("grid: {lr: [1], y: [1]}\nreport: [{line: {x: lrr}}]", "did you mean lr?"),
        ("grid: {x: [1]}\nexclude: [{x: 2}]", ":4: exclude.0.x: the axis has no 2"),
        ("search: {space: {x: [1]}, trials: 2, sampler: tep}", "did you mean tpe?"),
        ("search: {space: {x: {low: 2, high: 1}}, trials: 2}", "must be below high"),
        ("search: {space: {x: [1]}, trials: 2, start: [{x: 2}]}", "outside the space"),
        ("extends: study.yaml", "extending itself"),
        ("timeout: soon", ":3: timeout: 'soon' is no length of time"),
    ],
)
def test_a_mistake_is_named_with_its_file_line_and_key(project, text, message):
    with pytest.raises(BadInput) as raised:
        loaded(project, text)
    assert str(raised.value).startswith(f"{project.folder / 'study.yaml'}:")
    assert message in str(raised.value)


def test_sizes_past_the_limits_are_refused_without_being_expanded(project):
    bomb = "".join(f"  k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]\n" for n in range(1, 30))
    axes = "".join(f"  x{n}: {{from: 1, to: 100}}\n" for n in range(9))
    started = time.process_time()
    for text, message in [
        (f"config:\n  k0: &k0 [1]\n{bomb}", "expands to over 1,000,000 values"),
        (f"grid:\n{axes}", "the limit is 1,000,000"),
        ("grid: {x: {from: 0, to: 1, step: 1e-15}}", "at most 100,000 values"),
        ("config: {x: " + "[" * 100, "nested more than"),
    ]:
        with pytest.raises(BadInput, match=message):
            loaded(project, text)
    assert time.process_time() - started < 60  # expanding any of them would never end


def test_set_applies_after_the_profile_and_both_merge_key_by_key(project):
    text = """
        config: {a: {b: 1, c: 2}}
        grid: {x: [1, 2], y: [3]}
        default_profile: {gpu: big, cpu: small}
        profiles:
          big: {seeds: 5}
          small: {config: {a.b: 10, a.c: 20}, grid: {y: null}, seeds: 2}
    """
    options = ["config.a.c=1e-3", "grid.x=[0, 0.5]", "metric.mode=min"]
    study = loaded(project, text, overrides=options).study
    assert (study.config, study.grid) == ({"a.b": 10, "a.c": 0.001}, {"x": [0.0, 0.5]})
    assert (study.seeds, study.metric.name, study.metric.mode) == ([0, 1], "score", "min")
    assert loaded(project, text, gpu=True).profile == "big"
    with pytest.raises(BadInput, match="no profile smal; did you mean small"):
        loaded(project, text, "smal")
    with pytest.raises(BadInput, match=r"^--set sedes=3: sedes: unknown key; did you mean seeds"):
        loaded(project, text, overrides=["sedes=3"])
    with pytest.raises(BadInput, match=r"did you mean config\.a\?"):
        loaded(project, text, overrides=["a.b=3"])
    with pytest.raises(BadInput, match=r"is swept; to fix it, --set 'grid\.x=\[VALUE\]'"):
        loaded(project, text, overrides=["config.x=3"])


def test_extends_inherits_and_an_error_names_the_file_that_holds_it(project):
    base = project.write("shared/base.yaml", HEAD + "config: {a: 1, b: 2}\nname: base\n")
    path = project.study("extends: shared/base.yaml\nconfig: {b: 3}", head="")
    found = load_study(path)
    assert (found.study.config, found.study.name) == ({"a": 1, "b": 3}, "study")
    assert found.path("trainer", "train.py") == base.with_name("train.py")
    base.write_text(HEAD + "seeds: -1")
    with pytest.raises(BadInput, match=r"base\.yaml:3: seeds"):
        load_study(path)


def test_a_mapping_with_number_keys_is_one_value(project):
    assert loaded(project, "config: {w: {0: 1.5, 1: 2}}").study.config == {"w": {0: 1.5, 1: 2}}


def test_a_log_range_has_round_values(project):
    study = loaded(project, "grid: {x: {from: 1e-4, to: 0.1, count: 4, log: true}}").study
    assert study.grid == {"x": [0.0001, 0.001, 0.01, 0.1]}


@seeded
@given(st.integers(-500, 500), st.integers(1, 99), st.integers(1, 40))
def test_a_range_holds_exact_decimals(start, step, count):
    exact = [Decimal(start + step * at) / 100 for at in range(count + 1)]
    written = {"from": float(exact[0]), "to": float(exact[-1]), "step": step / 100}
    assert axis_values(Key("x", Origin("")), written) == [float(str(value)) for value in exact]


@seeded
@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers())
def test_every_number_reads_back(number):
    assert (read := plain_value(repr(number))) == number and type(read) is type(number)


def test_the_resolved_study_reads_back_the_same(project):
    text = """
        config: {a: "no", b: "1e-4", c: "010", d: 1e-7, e: null, f: .inf}
        grid: {m: {groups: {a: {w: [1]}, b: {w: [2]}}}}
        search: {space: {x: {low: 1e-5, high: 1, log: true}, y: ["1,000", b]}, time: 2h}
    """
    first = loaded(project, text)
    copy = project.write("study.yaml", resolved_yaml(first.study, first, project.folder))
    assert load_study(copy).study == first.study


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_the_json_schema_accepts_the_shipped_studies(path):
    jsonschema.validate(json.loads(json.dumps(read_yaml(path))), study_schema())


def test_the_json_schema_refuses_a_misspelt_key():
    with pytest.raises(jsonschema.ValidationError, match="gird"):
        jsonschema.validate(yaml.safe_load(HEAD + "gird: {}"), study_schema())
