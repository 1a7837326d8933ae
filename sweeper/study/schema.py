"""These classes define a study, after its profile and overrides. Config keys are dotted."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from sweeper.study.duration import Seconds
from sweeper.study.expressions import checked
from sweeper.study.report_block import ReportEntry, Style
from sweeper.study.search_block import Metric, Objective, Pbt, Search
from sweeper.study.section import Section
from sweeper.study.settings import is_named

Settings = dict[str, Any]
Text = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) in (int, float) else v)]
Formula = Annotated[str, AfterValidator(checked)]
Variable = Annotated[Text, BeforeValidator(lambda v: str(v).lower() if type(v) is bool else v)]
PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w.-]*)\}")
FROM_TRIAL = ("seed", "device", "dir", "cpus")
STORE_FOLDERS = ("runs", "plans", "searches", "code", "stages", "outputs")


def is_folder_name(name: str) -> bool:
    return (
        bool(re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]*", name)) and len(name.encode()) < 110
    )


class Resources(Section):
    """Each run gets these. By default that is one core, and a GPU where there is one."""

    cpus: int = Field(default=1, ge=1)
    gpus: float | None = Field(default=None, ge=0)
    """A fraction shares a GPU. By default, runs share one as far as their measured memory fits."""
    fuse: int | None = Field(default=None, ge=1, strict=True)
    """At most this many runs train as one batched model. By default the trainer advises."""

    @field_validator("gpus")
    @classmethod
    def _is_a_share_or_whole(cls, gpus: float | None) -> float | None:
        if gpus and (gpus < 0.001 or (gpus > 1 and gpus % 1)):
            raise ValueError("must be a fraction of one GPU, from 0.001, or a whole number")
        return gpus


class Checkpoints(Section):
    every: Seconds = 60
    """Checkpoints are at least this far apart, and further if saving takes over 2% of the time."""
    keep: bool = False
    """This keeps a last checkpoint when the run ends."""
    share: bool = True
    """A stage that several runs have in common is trained once."""
    storage: str | None = None
    """Every node must reach this folder or s3:// URI. The default is the run's own folder."""


class Ablation(Section):
    """This generates the variants, in place of a `variants` block."""

    design: Literal["leave_one_out", "add_one_in", "factorial"] = "leave_one_out"
    components: dict[str, Settings] = Field(min_length=1, max_length=10)
    """Each component has the settings that switch it off. `config` has them all on."""

    def switched_on(self) -> dict[str, tuple[str, ...]]:
        """Maps each variant's name to the components that it has. The baseline is first."""
        names = tuple(self.components)
        if self.design == "add_one_in":
            return {"none": ()} | {f"only {name}": (name,) for name in names}
        left_out: list[tuple[str, ...]]
        if self.design == "leave_one_out":
            left_out = [(name,) for name in names]
        else:
            masks = sorted(range(1, 2 ** len(names)), key=int.bit_count)
            left_out = [tuple(n for i, n in enumerate(names) if mask >> i & 1) for mask in masks]
        return {"full": names} | {
            ", ".join(f"no {name}" for name in off): tuple(n for n in names if n not in off)
            for off in left_out
        }


class Study(Section):
    name: Text
    """This names the report's folder. The default is the file's stem."""
    trainer: str | None = None
    """This is `uda`, `file.py:function` or `package.module:function`."""
    command: Annotated[list[Text], Field(min_length=1)] | None = None
    """A program and its arguments, with `{key}` for a config value, can replace the trainer."""
    patterns: list[str] = []
    """The named groups of these regular expressions read metrics. The default is JSON lines."""
    metrics_from: list[str] = []
    """A command's metrics are read from these files: CSV, JSON, JSON lines or TensorBoard."""
    config_file: str | None = None
    """Each run finds this YAML, JSON or TOML file with its config merged in."""
    env: dict[str, Variable] = {}
    """Runs get these environment variables, with `{key}` for a config value."""
    workdir: str = "."
    """Relative paths start here, and trainers run here. It is relative to the study file."""
    config: Settings = {}
    grid: dict[str, list[Any] | dict[str, Settings]] = {}
    """Each axis is a config key with its values, or a name with labelled groups of settings."""
    exclude: list[Settings] = []
    """These combinations are left out. Each maps axes, or `variant`, to one or more values."""
    require: list[Formula] = []
    """Only the configs for which these expressions hold are trained."""
    variants: dict[str, Settings] = {}
    ablation: Ablation | None = None
    baseline: Text | None = None
    search: Search | None = None
    seeds: list[int] = [0]
    min_seeds: SkipJsonSchema[int | None] = None
    """Every cell gets this many of the seeds, and more while an answer is open."""
    metric: Metric
    step: str | None = None
    """This metric measures progress. Reports with one value of it are one row of the curve."""
    derived: dict[str, Formula] = {}
    """These metrics are computed from others."""
    tasks: list[str] | None = None
    """These axes are separate problems. The default is an axis named `dataset` or `task`."""
    repeats: list[str] | None = None
    """These axes are averaged over. The default is an axis named `fold`."""
    early_stopping: bool = False
    """A run that stops far short of the others counts like any other."""
    keep_best: int | None = Field(default=None, ge=1, strict=True)
    """When the study has finished, all but this many cells lose their files of over 10 MB."""
    resources: Resources = Resources()
    timeout: Seconds | None = None
    """One attempt at a run may take at most this long."""
    checkpoints: Checkpoints = Checkpoints()
    inputs: list[str] = []
    """These files and folders count whole for every run, and are sent to a cluster's nodes."""
    untracked: list[str] = []
    """A change to these paths, or to those that these config keys name, retrains nothing."""
    shared: list[str] = []
    """All runs read and write these paths in place, such as a folder for downloads."""
    secrets: list[str] = []
    """These config keys and environment variables are never stored or printed."""
    isolation: Literal["trace", "copy"] = "trace"
    """`copy` gives each run a copy of the project and does not trace it, so every file counts."""
    reuse_modules: bool = False
    """This keeps one process for each worker, so that the trainer's modules are imported once."""
    report: list[ReportEntry] = []
    """By default the report shows what suits the study."""
    style: Style = Style()

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not is_folder_name(name) or name.lower() in STORE_FOLDERS:
            raise ValueError(
                f"{name!r} cannot name the report's folder: give a short name with no slash or "
                f"leading dot, other than {', '.join(STORE_FOLDERS)}"
            )
        return name

    @model_validator(mode="before")
    @classmethod
    def _range_of_seeds(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(span := given.get("seeds"), dict):
            return given | {"seeds": list(range(span["max"])), "min_seeds": span["min"]}
        return given

    @property
    def looks(self) -> tuple[int, ...]:
        """Lists the numbers of seeds after which a cell is judged. They double."""
        looks, most = [self.min_seeds or len(self.seeds)], len(self.seeds)
        while looks[-1] < most:
            looks.append(2 * looks[-1] if 2.5 * looks[-1] < most else most)
        return tuple(looks)

    @property
    def trainer_name(self) -> str:
        return self.trainer or " ".join(self.command or ())

    @property
    def all_variants(self) -> dict[str, Settings]:
        """Returns the variants that are written out or that `ablation` generates, in order."""
        if self.ablation is None:
            return self.variants
        return {
            variant: {
                key: value
                for name, off in self.ablation.components.items()
                if name not in on
                for key, value in off.items()
            }
            for variant, on in self.ablation.switched_on().items()
        }

    @property
    def swept(self) -> list[str]:
        """Lists the grid's axes, then the search's dimensions."""
        return [*self.grid, *(self.search.space if self.search else ())]

    @property
    def baseline_variant(self) -> str | None:
        return self.baseline or next(iter(self.all_variants), None)

    @property
    def has_setup_per_run(self) -> bool:
        """A config file or a variable that follows the config is fixed when the process starts."""
        return bool(self.config_file) or "{" in repr([*self.env.values()])

    @property
    def pbt(self) -> Pbt | None:
        return self.search.pbt if self.search else None

    @property
    def objectives(self) -> list[Objective]:
        """Returns what a search optimises.

        The metric that picks a run's epoch picks its config too, so that a test score stays unseen.
        """
        if self.search is None:
            return [self.metric.objective]
        return self.search.objectives or [self.metric.selector or self.metric.objective]

    @property
    def repeat_axes(self) -> list[str]:
        if self.repeats is not None:
            return self.repeats
        return [] if self.search else self._axes_named("fold")

    @property
    def task_axes(self) -> list[str]:
        """Each fold has a search of its own, so there it is a task."""
        if self.tasks is not None:
            return self.tasks
        return self._axes_named("dataset", "task", *["fold"] * bool(self.search))

    @property
    def passes_seed(self) -> bool:
        """Tells whether a run can know its seed, which a script learns only through `{seed}`."""
        given = [self.command, self.env, self.config, self.all_variants, self.grid]
        return self.command is None or "{seed}" in repr(given)

    def _axes_named(self, *names: str) -> list[str]:
        """An axis that the study gives another role, or shows in its report, is left out."""
        taken = {axis for entry in self.report for axis in entry.swept_keys().values()}
        taken |= {*(self.tasks or ()), *(self.repeats or ())}
        return [a for a in self.grid if is_named(a, *names) and a not in taken]
