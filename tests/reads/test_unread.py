"""The keys that a trainer never read, whatever the type of its config."""

import pytest

from sweeper.program.config_type import ConfigType
from tests.without_ray import work_through

HEAD = """
import copy, dataclasses, multiprocessing, pickle, pydantic, sweeper
from dataclasses import asdict, dataclass, field
from typing import Literal
from pydantic import BaseModel, Field, field_validator, model_validator
"""
CLASSES = """
{decorator}
class Optim{base}:
    lr: float = 1
    decay: float = 0

{decorator}
class Config{base}:
    optim: Optim
    x: int = 0
"""
TYPED = {
    "dataclass": CLASSES.format(decorator="@dataclass", base=""),
    "frozen slots": CLASSES.format(decorator="@dataclass(frozen=True, slots=True)", base=""),
    "pydantic dataclass": CLASSES.format(decorator="@pydantic.dataclasses.dataclass", base=""),
    "model": CLASSES.format(decorator="", base="(BaseModel, frozen=True)"),
}
STUDY = "config: {optim: {lr: 2, decay: 3}, x: 1}"


def unread(project, classes, *lines, study=STUDY, after=""):
    body = "".join(f"    {line}\n" for line in (*lines, "return {'score': 1}"))
    project.trainer(f"{HEAD}{classes}\ndef train(config: Config, trial):\n{body}{after}")
    project.study(study)
    (record,) = project.store.records_of(work_through(project)).values()
    assert record.status == "done", record.traceback
    return set(record.unread)


def test_of_a_dict(project):
    lines = ["(lambda **all: None)(**config['model'])", "config['optim'].get('lr'), config['x']"]
    study = "config: {model: {a: 1}, x: 1, optim.lrr: 1}"
    assert unread(project, "Config = dict", *lines, study=study) == {"optim.lrr"}


@pytest.mark.parametrize("kind", TYPED)
def test_of_a_typed_config_that_is_still_of_its_own_class(project, kind):
    lines = ["assert type(config) is Config and isinstance(config.optim, Optim)", "config.optim.lr"]
    assert unread(project, TYPED[kind], *lines) == {"optim.decay", "x"}


@pytest.mark.parametrize("kind", TYPED)
@pytest.mark.parametrize(
    "line",
    [
        "dump = getattr(Config, 'model_dump', asdict); "
        "assert dump(config) == {'optim': {'lr': 2, 'decay': 3}, 'x': 1}",
        "pydantic.TypeAdapter(Config).dump_json(config)",
        "assert pickle.loads(pickle.dumps(config)).optim.decay == 3",
        "assert copy.deepcopy(config).x == 1",
        "own = copy.copy(config); own.x, own.optim.lr, own.optim.decay",
    ],
    ids=["dump", "json", "pickle", "deepcopy", "copy"],
)
def test_dumping_or_copying_reads_everything(project, kind, line):
    assert unread(project, TYPED[kind], line) == set()


@pytest.mark.parametrize("kind", ["frozen slots", "model"])
def test_a_frozen_config_stays_frozen_and_its_class_is_left_as_it_was(project, kind):
    lines = [
        "import atexit, pytest",
        "atexit.register(lambda: note(Config.__getattribute__ is object.__getattribute__))",
        "with pytest.raises((dataclasses.FrozenInstanceError, pydantic.ValidationError)):",
        "    config.x = 2",
    ]
    unread(project, TYPED[kind], *lines)
    assert project.notes() == [[True]]


@pytest.mark.parametrize(
    ("classes", "read"), [("Config = dict", "config['x']"), (TYPED["dataclass"], "config.x")]
)
def test_what_a_fork_or_the_inputs_read_is_read(project, classes, read):
    fork = f"(child := multiprocessing.get_context('fork').Process(target=lambda: {read})).start()"
    assert unread(project, classes, fork, "child.join()") == {"optim.lr", "optim.decay"}
    after = f"train = sweeper.Trainer(train=train, inputs=lambda config: {read} and {{}})"
    assert unread(project, classes, after=after) == {"optim.lr", "optim.decay"}


@pytest.mark.parametrize(
    ("classes", "read"), [("Config = dict", "config['x']"), (TYPED["dataclass"], "config.x")]
)
def test_a_compiled_function_may_read_the_config(project, classes, read):
    compiled = f"torch.compile(lambda t: t * {read}, backend='eager', fullgraph=True)"
    assert "x" not in unread(project, classes, "import torch", f"{compiled}(torch.ones(1))")


DERIVED = {
    "post_init": """
@dataclass
class Config:
    x: int
    idle: int
    steps: int = field(init=False)
    def __post_init__(self): self.steps = 10 * self.x
""",
    "after": """
class Config(BaseModel):
    x: int
    idle: int
    @model_validator(mode="after")
    def check(self): return self.x and self
    @field_validator("idle", mode="before")
    @classmethod
    def whole(cls, value): return int(value)
""",
    "alias": """
class Config(BaseModel):
    x: int
    unused: int = Field(alias="idle")
    def model_post_init(self, context): self.x
""",
    "extra": """
class Config(BaseModel, extra="allow"):
    def model_post_init(self, context): self.x
""",
}


@pytest.mark.parametrize("how", DERIVED)
def test_what_is_read_as_the_config_is_built_is_read(project, how):
    assert unread(project, DERIVED[how], study="config: {x: 1, idle: 2}") - {"steps"} == {"idle"}


@pytest.mark.parametrize(
    "member",
    [
        "@model_validator(mode='before')\n    @classmethod\n"
        "    def fill(cls, given): return given | {'steps': given['x']}",
        "@field_validator('steps')\n    @classmethod\n"
        "    def fill(cls, steps, info): return info.data['x']",
        "more: int = Field(default_factory=lambda data: data['x'])",
    ],
)
def test_nothing_is_said_where_a_validator_reads_unseen(project, member):
    classes = f"class Config(BaseModel):\n    x: int\n    steps: int\n    {member}"
    assert unread(project, classes, study="config: {x: 1, steps: 2}") == set()


def test_the_field_that_chooses_a_class_has_had_its_effect(project):
    classes = """
class Adam(BaseModel):
    name: Literal["adam"]
    lr: float = 1
class Sgd(BaseModel):
    name: Literal["sgd"]
class Config(BaseModel):
    optim: Adam | Sgd = Field(discriminator="name")
"""
    assert unread(project, classes, study="config: {optim.name: adam}") == {"optim.lr"}


def test_the_built_in_trainer_is_not_watched():
    from trainers.uda import trainer

    assert not ConfigType(trainer.train).layout.classes
