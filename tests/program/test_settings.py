"""Settings reach an unchanged script as they are written: by arguments, a file or variables."""

import json
import tomllib

import pytest
import yaml

from sweeper.program.config_file import merged

METRIC = "metric: {name: score, mode: max}\n"
PARSER = """
    import argparse, json
    p = argparse.ArgumentParser()
    p.add_argument("-l", "--lr", type=float, default=0.01)
    p.add_argument("--max-depth", type=int, default=99)
    p.add_argument("--sizes", type=int, nargs="+", default=[])
    p.add_argument("--verbose", action="store_true")
    p.add_argument("--bn", action=argparse.BooleanOptionalAction, default=True)
    p.add_argument("--seed", type=int, default=7)
    p.add_argument("rest", nargs="?")
    a = p.parse_args()
    print(json.dumps({"score": a.max_depth, **vars(a), "sizes": sum(a.sizes)}))
"""


def columns(project, *names):
    return [[float(row[name]) for name in names] for row in project.table()]


def test_values_arrive_as_written(project):
    project.trainer("def train(config, trial): note(repr(config['x'])); return {'score': 1}")
    project.study("grid: {x: [0.5, 1, 4]}")
    project.run()
    assert project.notes(clear=True) == [["0.5"], ["1"], ["4"]]
    project.run("--set=grid=null", "--set=search={space: {x: [0.25, 2]}, trials: 2}")
    assert {text for (text,) in project.notes()} == {"0.25", "2"}


@pytest.mark.parametrize("words", ['--max-depth, "{d}"', '"--max-depth={d}"'])
def test_null_leaves_out_an_option_and_keeps_a_switch(project, words):
    project.write("train.py", PARSER)
    command = f'command: [python, train.py, {words}, --verbose, "{{rest}}"]'
    project.study(command + "\nconfig: {rest: null}\ngrid: {d: [3, null]}", METRIC)
    project.run()
    assert columns(project, "score", "verbose") == [[3, 1], [99, 1]]


def test_null_after_an_option_of_unknown_kind_gets_a_message(project):
    project.write("train.py", "open('trained', 'w')")
    project.study('command: [python, train.py, --depth, "{d}"]\ngrid: {d: [3, null]}', METRIC)
    assert 'write "--depth={d}"' in project.run(code=2)


def test_args_passes_every_key_in_the_scripts_own_spelling(project):
    project.write("train.py", PARSER)
    study = """
        command: [python, train.py, "{args}"]
        config: {lr: -1e-05, sizes: [1, 2], seed: "{seed}"}
        variants:
          a: {max_depth: 3, verbose: true, bn: true}
          b: {max_depth: null, verbose: false, bn: false}
        seeds: [5]
    """
    project.study(study, METRIC)
    project.run()
    found = columns(project, "score", "verbose", "bn", "lr", "sizes", "metric.seed")
    assert found == [[3, 1, 1, -1e-5, 3, 5], [99, 0, 0, -1e-5, 3, 5]]


def test_a_fixed_seed_beside_several_seeds_is_refused(project):
    project.write("train.py", PARSER)
    project.study('command: [python, train.py, --seed, "{seed}"]\nconfig: {seed: 42}', METRIC)
    assert "config.seed: is the same for all seeds" in project.run("--set=seeds=5", code=2)
    project.run()


READS_FILE = """
    import json, os
    from pathlib import Path
    config = json.loads((Path(__file__).parent / "conf/base.json").read_text())
    score = config["optim"]["lr"] * config["gain"]
    print(json.dumps({"score": score, "env": float(os.environ["LR"])}))
"""


@pytest.mark.parametrize("isolation", ["trace", "copy"])
def test_a_config_file_and_variables_reach_each_run_and_count(project, isolation):
    project.write("train.py", READS_FILE)
    text = '{"optim": {"lr": 9}, "gain": 1, "api_key": "sk-12345678abc"}'
    base = project.write("conf/base.json", text)
    study = f"""
        command: [python, train.py]
        config_file: conf/base.json
        env: {{LR: "{{optim.lr}}"}}
        grid: {{optim.lr: [1, 2]}}
        isolation: {isolation}
    """
    project.study(study, METRIC)
    project.run()
    assert columns(project, "score", "env") == [[1, 1], [2, 2]] and base.read_text() == text
    kept = project.store.files(project.table()[1]["run_id"]) / "conf/base.json"
    assert json.loads(kept.read_text()) == {
        "optim": {"lr": 2},
        "gain": 1,
        "api_key": "<secret:api_key>",
    }

    assert project.reasons() == {}
    assert project.reasons("env.LR=5") == {"env or config_file changed": 2}
    assert "did you mean optim.lr" in project.run("--set=config.optim.lrr=1", code=2)
    base.write_text(text.replace('"gain": 1', '"gain": 10'))
    assert project.reasons() == {"data changed: conf/base.json": 2}
    project.run("--accept-code")
    assert project.scores() == [10, 20]


def test_a_function_has_its_variables_when_it_is_imported(project):
    project.trainer("X = os.environ.get('X')\ndef train(config, trial): return {'score': float(X)}")
    project.study("env: {X: '{x}'}\ngrid: {x: [1, 2]}")
    assert "read the setting" not in project.run() and project.scores() == [1, 2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_merging_changes_only_the_keys_that_are_set(encoding):
    text = (
        "# @package _global_\r\nbase: &b {lr: 1e-3, on: yes}\r\nhead:\r\n  <<: *b\r\n"
        "net: !new:Net {layers: [{width: 1}], path: '${root}/x'}\r\n"
    )
    changes = {"head.lr": 1e-5, "net.layers.0.width": 2, "new.key": None}
    found = merged(text.encode(encoding), "c.yaml", changes).decode()
    assert found.startswith("# @package _global_\n") and "net: !new:Net" in found
    assert yaml.safe_load(found.replace("!new:Net", "")) == {
        "base": {"lr": "1e-3", True: True},
        "head": {"lr": 1e-5, True: True},
        "net": {"layers": [{"width": 2}], "path": "${root}/x"},
        "new": {"key": None},
    }
    toml = merged("a = 1\r\n[b]\r\nc = 2\r\n".encode(encoding), "c.toml", {"a": None, "b.c": [1]})
    assert tomllib.loads(toml.decode()) == {"b": {"c": [1]}}


SPACE = "search: {space: {width: [32, 48, 64, 80], heads: [3, 4, 6, 8]}, trials: 10}\n"
TYPED = """
    from dataclasses import dataclass

    @dataclass
    class Config:
        width: int
        heads: int
        def __post_init__(self):
            if self.width % self.heads:
                raise ValueError("heads must divide width")

    def train(config: Config, trial):
        return {"score": 1}
"""


@pytest.mark.parametrize("kind", ["typed", "search", "grid"])
def test_only_valid_combinations_are_trained(project, kind):
    project.trainer(TYPED if kind == "typed" else "def train(config, trial): return {'score': 1}")
    grid = "grid: {width: [32, 48, 64, 80], heads: [3, 4, 6, 8]}\n"
    rule = "require: ['width % heads == 0']" * (kind != "typed")
    project.study((grid if kind == "grid" else SPACE + "search.confirm: {seeds: 0}\n") + rule)
    project.run()
    points = {(int(row["width"]), int(row["heads"])) for row in project.table()}
    assert len(points) == 10 and not any(width % heads for width, heads in points)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("__import__('os').system('touch x')", "may call only"),
        ("x.__class__", "does not set x.__class__"),
        ("x[0]", "only arithmetic"),
        ("9 ** 9 ** 9 > x", "with x = 1"),
        ("xx > 1", "did you mean x"),
        ("x = 1", "is no expression"),
        ("x in [2, 3]", "leaves nothing to run"),
    ],
)
def test_an_expression_is_parsed_and_never_run(project, rule, message):
    project.trainer()
    project.study(f"grid: {{x: [1]}}\nrequire: [{json.dumps(rule)}]")
    assert message in project.run(code=2)
