"""This drafts a study from a script's `--help`, and guesses its metric from its source."""

import ast
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from sweeper.dependencies.project import Project
from sweeper.errors import BadInput
from sweeper.planning.project_files import project_of
from sweeper.planning.script_help import script_help
from sweeper.program.diagnosis import fraction_for, labels_in, pattern_for, real_error
from sweeper.program.options import Option, options_in
from sweeper.program.program import find_program
from sweeper.store.runs import Store
from sweeper.study.load import load_study
from sweeper.study.settings import flatten
from sweeper.text import listing

LEARNING_RATE = re.compile(r"(?i)(.*[._-])?(lr|learning[-_]rate)")
SEED = re.compile(r"(?i)(.*[._-])?seed(_everything)?")
LOWER_IS_BETTER = re.compile(r"(?i)loss|err|ppl|perplexity|mse|mae|nll|wer|cer")
HIGHER_IS_BETTER = re.compile(r"(?i)acc|f1|auc|score|bleu|rouge|reward|iou|dice|precision|recall")
NO_SETTING = re.compile(r"(^|\.)help$|\+$|^print_config$")
FIELD = re.compile(r"\{[^{}]*\}|%[-+ #0-9.]*[dfegsi]")
HYDRA_CONFIG = re.compile(r"(?s)Override anything in the config[^\n]*\n(.*?)\n+Powered by Hydra")
type Draft = tuple[dict[str, Any], list[str]]


def study_for(words: list[str]) -> Draft:
    interpreter = {".py": [own_python()], ".sh": ["bash"]}.get(Path(words[0]).suffix, [])
    command = [*interpreter, *words]
    project = project_with(command)
    text = script_help(command, project)
    if re.search(r"\{fit,validate", text) and "fit" not in words:  # LightningCLI's subcommands
        command.insert(len(interpreter) + 1, "fit")
        text = script_help(command, project)
    sources = sources_of(project, command)
    if hydra := HYDRA_CONFIG.search(text):
        study, notes = _of_hydra(command, flatten(yaml.safe_load(hydra[1]) or {}))
    elif options := options_in(text):
        study, notes = _of_options(command, options, defaults_in(sources))
    elif text.strip():
        raise BadInput(
            f"{shlex.join(command)} --help lists no options: {real_error(text.splitlines())}"
        )
    else:
        study = {"command": command}
        notes = ["The script has no options. Pass it settings through config_file or env."]
    metric, more = guess_metric(sources)
    return study | metric, notes + more


def own_python() -> str:
    return ".venv/bin/python" if Path(".venv/bin/python").exists() else "python"


def project_with(command: list[str]) -> Project:
    loaded = load_study({"command": command, "metric": {"name": "none", "mode": "max"}})
    project = project_of(loaded, find_program(loaded), Store(Path("results")))
    project.take_snapshot([])
    return project


def sources_of(project: Project, command: list[str]) -> list[ast.Module]:
    """Parses the command's script, and then the project's files that it names."""
    code = {
        Path(p): file.content for p, file in project.snapshot.files.items() if p.endswith(".py")
    }
    paths = [path for word in command if (path := Path(project.workdir, word)) in code]
    configs = (f.content for p, f in project.snapshot.files.items() if p.endswith(".yaml"))
    words = set(re.findall(rb"\w+", b" ".join(configs)))
    for path in paths:
        words |= set(re.findall(rb"\w+", code[path]))
        paths += [own for own in code if own not in paths and own.stem.encode() in words]
    trees = []
    for path in paths:
        with suppress(SyntaxError, ValueError):
            trees.append(ast.parse(code[path]))
    return trees


def _of_options(command: list[str], options: list[Option], defaults: dict[str, Any]) -> Draft:
    given = {word.partition("=")[0] for word in command}
    free = [option for option in options if given.isdisjoint(option.names)]
    if needed := [option.names[-1] for option in free if option.is_required]:
        example = shlex.join([*command[1:], *(w for name in needed for w in (name, "VALUE"))])
        raise BadInput(
            f"The script needs {', '.join(needed)}. Give that too: sweeper init {example}"
        )
    by_key = {max(option.names, key=len).lstrip("-"): option for option in free}
    values = {k: defaults.get(k, own.default) for k, own in by_key.items() if own.takes_value}
    study = _with_axes({"command": [*command, "{args}"]}, values)
    used = (*study.get("grid", ()), *study.get("config", ()))
    others = [key for key in by_key if key not in used and not NO_SETTING.search(key)]
    others.sort(key=lambda key: key.startswith("trainer."))
    note = f"Other keys for config, grid or variants: {listing(others, 30, ', ')}."
    return study, _axis_notes(study) + [note] * bool(others)


def _of_hydra(command: list[str], config: dict[str, Any]) -> Draft:
    given = {word.partition("=")[0].lstrip("+") for word in command}
    study = _with_axes({"command": command}, {k: v for k, v in config.items() if k not in given})
    command += [f"{key}={{{key}}}" for key in study.get("grid", ())]
    command += [f"{key}={{seed}}" for key in study.pop("config", ())]
    note = 'To vary another key, add "KEY={KEY}" to the command, and KEY to grid or variants.'
    return study, [*_axis_notes(study), note]


def _with_axes(study: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Passes the seed, and sweeps the learning rate around its default."""
    if seed := min(filter(SEED.fullmatch, defaults), key=len, default=None):
        study |= {"config": {seed: "{seed}"}, "seeds": 3}
    if rate := min(filter(LEARNING_RATE.fullmatch, defaults), key=len, default=None):
        try:
            usual = float(defaults[rate]) or 1e-3
        except TypeError, ValueError:
            usual = 1e-3
        study["grid"] = {rate: [float(f"{usual * factor:.3g}") for factor in (0.3, 1, 3)]}
    return study


def _axis_notes(study: dict[str, Any]) -> list[str]:
    notes = ["No seed was found among its options, so each cell runs once."] * (
        "seeds" not in study
    )
    return notes + ["No learning rate was found, so nothing is swept yet."] * ("grid" not in study)


def _calls(sources: list[ast.Module]) -> Iterator[tuple[str, ast.Call]]:
    calls = (node for tree in sources for node in ast.walk(tree) if isinstance(node, ast.Call))
    return ((ast.unparse(call.func).rpartition(".")[2], call) for call in calls)


def defaults_in(sources: list[ast.Module]) -> dict[str, Any]:
    """argparse's help does not show them."""
    defaults: dict[str, Any] = {}
    for _, call in _calls(sources):
        for keyword in (own for own in call.keywords if own.arg == "default"):
            with suppress(ValueError):
                names = (str(ast.literal_eval(name)).lstrip("-") for name in call.args)
                defaults |= dict.fromkeys(names, ast.literal_eval(keyword.value))
    return defaults


def guess_metric(sources: list[ast.Module]) -> Draft:
    """Prefers an accuracy to a loss, and held-out data to training data."""
    logged, printed = _logged(sources), dict(_printed(sources))
    known = [
        n for n in logged or printed if HIGHER_IS_BETTER.search(n) or LOWER_IS_BETTER.search(n)
    ]

    def merit(name: str) -> tuple[bool, bool, bool]:
        is_held_out = bool(re.search("(?i)val|dev|test", name))
        return is_held_out, not LOWER_IS_BETTER.search(name), "test" not in name.lower()

    name = max(known, key=merit, default="accuracy")
    study: dict[str, Any] = {}
    if known and not logged:
        study["patterns"] = [printed[own][0] for own in known]
        if derived := {own: printed[own][1] for own in known if printed[own][1]}:
            study["derived"] = derived
    study["metric"] = {"name": name, "mode": "min" if LOWER_IS_BETTER.search(name) else "max"}
    others = f" Others are {listing((n for n in known if n != name), 10, ', ')}." * (len(known) > 1)
    note = f"The metric {name} is a guess.{others} Changing it later trains nothing again."
    return study, [note]


def _logged(sources: list[ast.Module]) -> list[str]:
    """Lists the names that a run's output has without any pattern."""
    names, code = [], "\n".join(map(ast.unparse, sources))
    for function, call in _calls(sources):
        first = call.args[0] if call.args else None
        if function == "log" and isinstance(first, ast.Constant) and "self.log(" in code:
            # Lightning then logs it twice, under two other names.
            flags = {own.arg: ast.unparse(own.value) for own in call.keywords}
            is_training = not re.search("val|test", str(first.value))
            by_step = flags.get("on_step", str(is_training)) == "True"
            by_epoch = flags.get("on_epoch", str(not is_training)) == "True"
            names.append(str(first.value) + "_epoch" * (by_step and by_epoch))
        elif function in ("log", "log_dict", "dumps", "print") and isinstance(first, ast.Dict):
            names += [str(key.value) for key in first.keys if isinstance(key, ast.Constant)]
    if "LightningCLI" in code and "run=False" not in code:  # `fit` does not test.
        names = [name for name in names if "test" not in name]
    accuracy = ["accuracy"] * ("accuracy" in code)
    if "TrainingArguments" in code:
        names += [f"eval_{name}" for name in ("loss", *accuracy)]
    if "keras" in code and ".fit(" in code:
        names += ["val_" * ("validation_" in code) + name for name in ("loss", *accuracy)]
    return list(dict.fromkeys(names))


def _printed(sources: list[ast.Module]) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yields a name, a pattern and any formula for each number that a print statement labels."""
    for function, call in _calls(sources):
        if function not in ("print", "info", "write", "echo"):
            continue
        line = " ".join(map(_example, call.args[:1] if function == "info" else call.args))
        split = re.search(r"(?i)\b(train|test|val|valid|validation|eval)\b", line)
        for label, start in labels_in(line).items():
            name = re.sub(r"\W+", "_", label.lower()).strip("_")
            if not (number := re.search(rf"{start}\S*?0\.5(/0\.5)?", line)):
                continue
            if split and not re.search("train|test|val", name):
                name, start = f"{split[1].lower()}_{name}", rf"{split[1]}\b.*?{start}"
            if not number[1]:
                yield name, (pattern_for(name, start), "")
            elif "acc" in name:  # Elsewhere, a slash may part a training value from a test's.
                yield name, fraction_for(name, start)


def _example(node: ast.expr) -> str:
    """Writes what an argument of `print` may come out as."""
    match node:
        case ast.Constant(str(text)):
            return FIELD.sub("0.5", text)
        case ast.JoinedStr(parts):
            return "".join(map(_example, parts))
        case ast.BinOp(left, ast.Mod()) | ast.Call(ast.Attribute(left, "format")):
            return _example(left)
    return "0.5"
