"""What earlier records say about runs that are missing: why they are, and what they may cost."""

from collections import defaultdict
from functools import cache, cached_property
from typing import Any

from pydantic import ValidationError

from sweeper.planning.planner import Planner
from sweeper.planning.run import Recipe, Run, settings_of
from sweeper.store.content import digest_of
from sweeper.store.record import Record

FINISHED = ("done", "diverged")


class History:
    def __init__(self, planner: Planner) -> None:
        self.store, self.config_type = planner.store, planner.config_type
        self.trainer, self.project = planner.study.trainer_name, planner.project
        self._is_script = planner.program.command is not None
        self._code = cache(self.store.code)

    @cached_property
    def of_project(self) -> list[Record]:
        """The latest last."""
        found = self.store.records(self.store.run_ids()).values()
        own = (record for record in found if record.project == self.project)
        return sorted(own, key=lambda record: record.finished_at)

    @cached_property
    def records(self) -> list[Record]:
        """The finished runs of this trainer."""
        finished = (record for record in self.of_project if record.status in FINISHED)
        return [record for record in finished if _same(record.trainer, self.trainer)]

    def why_missing(self, run: Run) -> str:
        if (earlier := self.counterpart(run)) is None:
            return "new"
        recipe = run.recipe
        if earlier.inputs != recipe.input_digests:
            return f"data changed: {_differing(earlier.inputs, recipe.input_digests)}"
        if earlier.code == recipe.code_digest:
            return "patterns changed"
        files = self._code(earlier.code)
        return f"code changed: {_differing(files, recipe.code)}" if files else "code changed"

    def accept(self, run: Run) -> None:
        """Make the latest result of the same run on earlier code count as this run's."""
        alike = (r for r in self._counterparts(run) if r.inputs == run.recipe.input_digests)
        if self._is_script:  # whose metrics are only as good as the patterns that read them
            alike = (record for record in alike if run.id_on(record.code) == record.run_id)
        if (earlier := max(alike, key=lambda record: record.finished_at, default=None)) is None:
            return
        self.store.copy_files(earlier.run_id, run.id)
        changes = {"run_id": run.id, "config": run.recipe.config, "accepted_from": earlier.run_id}
        self.store.write(earlier.model_copy(update=changes))

    @cached_property
    def _by_keys(self) -> dict[frozenset[str], dict[str, list[Record]]]:
        index: dict[frozenset[str], dict[str, list[Record]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for record in self.records:
            settings = settings_of(record.config, record.inputs)
            index[frozenset(settings)][digest_of([settings, record.seed])].append(record)
        return index

    def counterpart(self, run: Run) -> Record | None:
        """A record with the run's seed and settings, on the same data if there is one."""
        inputs, found = run.recipe.input_digests, self._counterparts(run)
        return max(found, key=lambda r: (r.inputs == inputs, r.finished_at), default=None)

    def _counterparts(self, run: Run) -> list[Record]:
        recipe, found = run.recipe, []
        for keys, records in self._by_keys.items():
            if keys <= recipe.settings.keys():
                shared = {key: recipe.settings[key] for key in keys}
                alike = records.get(digest_of([shared, run.seed]), [])
                if keys != recipe.settings.keys():  # only new code can bring new settings
                    alike = [record for record in alike if record.code != recipe.code_digest]
                    alike = alike if alike and self._adds_only_defaults(recipe, keys) else []
                found += [r for r in alike if r.inputs == recipe.input_digests or _named(r, recipe)]
        return found

    def _adds_only_defaults(self, recipe: Recipe, earlier_keys: frozenset[str]) -> bool:
        added = recipe.settings.keys() - earlier_keys
        if not self.config_type.is_declared:
            return not added & recipe.swept
        try:
            without = self.config_type.build(
                {k: v for k, v in recipe.given.items() if k not in added}
            )
        except ValidationError:
            return not added & recipe.swept
        return self.config_type.as_data(without) == recipe.config


def _named(record: Record, recipe: Recipe) -> bool:
    """Whether both name the same data, whatever it holds now."""
    then, now = settings_of(record.config, {}), settings_of(recipe.config, {})
    return all(then.get(key) == now.get(key) for key in recipe.inputs)


def _same(written: str, other: str) -> bool:
    """A trainer's path is written relative to each study file."""
    if ".py:" in written and " " not in written.rpartition(":")[2]:
        return written.rpartition("/")[2] == other.rpartition("/")[2]
    return written == other


def _differing(then: dict[str, Any], now: dict[str, Any]) -> str:
    return ", ".join(sorted(key for key in then | now if then.get(key) != now.get(key)))
