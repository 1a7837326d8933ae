"""The resolver answers the planner's questions about a trainer. It has a process of its own, so
that importing the trainer leaves the driver, or a notebook, as it was."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from sweeper.errors import BadInput
from sweeper.program.config_type import ConfigType
from sweeper.program.loading import Loader, module_files, user_traceback
from sweeper.program.program import Program
from sweeper.program.watched_config import unread_keys
from sweeper.trainer import Input, Trainer


@dataclass(frozen=True, kw_only=True)
class Description:
    """This holds the parts of a `Trainer` that are data, and what importing it showed."""

    is_plain: bool = True
    """It has an untyped config and no hooks, so there is nothing more to ask it."""
    is_typed: bool = False
    declares_inputs: bool = False
    float_keys: frozenset[str] = frozenset()
    varying: frozenset[str] | None = None
    """These are the `varying` keys of its `Fusing`."""
    reusable: bool = False
    for_report: Mapping[str, Any] = field(default_factory=dict)
    """The stored plan takes these fields, so that a report needs no trainer."""
    modules: tuple[str, ...] = ()
    """Importing the trainer loaded these files."""
    preloadable: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Resolution:
    given: dict[str, Any]
    """These are the study's settings under dotted keys, less those that do not apply."""
    config: dict[str, Any]
    """This is nested, and has the defaults filled in."""
    inputs: dict[str, tuple[str, str]]
    """This holds the digest and the description of each of `Trainer.inputs`."""
    read_for_inputs: frozenset[str]
    """`Trainer.inputs` read these keys, so they have had their effect before a run starts."""
    stages: dict[str, frozenset[str]]
    group_kind: str | None
    group_limits: dict[str, int]
    """This holds the largest useful group on each device."""


class Resolver:
    def __init__(self, trainer: Trainer) -> None:
        self.trainer, self.config_type = trainer, ConfigType(trainer.train)
        self._inputs: dict[str, Input] = {}

    def describe(self, **observed: Any) -> Description:
        trainer, is_typed = self.trainer, self.config_type.is_declared
        return Description(
            is_plain=not (is_typed or trainer.inputs or trainer.stages or trainer.fusing),
            is_typed=is_typed,
            declares_inputs=trainer.inputs is not None,
            float_keys=frozenset(self.config_type.float_keys),
            varying=frozenset(trainer.fusing.varying) if trainer.fusing else None,
            reusable=trainer.reusable,
            for_report={name: dict(getattr(trainer, name)) for name in ("labels", "validators")}
            | {name: sorted(getattr(trainer, name)) for name in ("oracle_metrics", "task_keys")},
            **observed,
        )

    def resolve(self, settings: dict[str, Any]) -> Resolution:
        trainer, fusing = self.trainer, self.trainer.fusing
        given, typed = self.config_type.applicable(settings)
        unread = frozenset(unread_keys(typed))
        inputs = dict(trainer.inputs(typed)) if trainer.inputs else {}
        read = unread.difference(unread_keys(typed))
        self._inputs |= {data.digest: data for data in inputs.values()}
        kind = fusing.kind(typed) if fusing else None
        stages = trainer.stages(typed) if trainer.stages else {}
        return Resolution(
            given=given,
            config=self.config_type.as_data(typed),
            inputs={name: (data.digest, data.description) for name, data in inputs.items()},
            read_for_inputs=read,
            stages={stage: frozenset(keys) for stage, keys in stages.items()},
            group_kind=None if kind is None else repr(kind),
            group_limits={on: fusing.limit(typed, on) for on in ("cpu", "cuda")} if fusing else {},
        )

    def prepare(self, digest: str) -> Path:
        return self._inputs[digest].prepare().absolute()


def serve(program: Program, root: str, workdir: Path, channel: Connection) -> None:
    """Each answer is a value, or the `BadInput` to raise."""
    try:
        loader = Loader(program, root, on_torch=None)
        resolver = Resolver(loader.trainer())
    except BadInput as error:
        return channel.send(error)
    except (Exception, SystemExit) as error:
        return channel.send(BadInput(f"importing it failed:\n{user_traceback(error)}"))
    modules, preloadable = tuple(module_files()), tuple(loader.preloadable())
    channel.send(resolver.describe(modules=modules, preloadable=preloadable))
    while True:
        method, argument = channel.recv()
        os.chdir(workdir)
        try:
            answer = getattr(resolver, method)(argument)
        except BadInput as error:
            answer = error
        except OSError as error:
            answer = BadInput(f"cannot read {error.filename}: {error.strerror}")
        except Exception as error:
            answer = BadInput(f"the trainer failed on a config:\n{user_traceback(error)}")
        channel.send(answer)
