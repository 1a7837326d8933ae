"""A script is not run twice with the same arguments: what it printed then is read again.

Its run's id changes with the patterns and with how the study spells the command, but its output
does not.
"""

import shutil
from collections import defaultdict
from functools import cached_property

from sweeper.loading.command import Command
from sweeper.planning.history import History
from sweeper.planning.run import Run
from sweeper.store.content import digest_of
from sweeper.store.record import Record


class EarlierOutput:
    def __init__(self, command: Command, history: History) -> None:
        self.command, self.history, self.store = command, history, history.store
        self.example: Record | None = None
        """A run whose output has been read again."""
        self._unsaved: list[tuple[Record, Record]] = []

    def reread(self, run: Run) -> Record | None:
        recipe = run.recipe
        line = self.command.line(recipe.config, seed=run.seed)
        alike = self._by_call.get(_call(line, run.seed, recipe.code_digest, recipe.input_digests))
        for earlier in alike or ():
            if (trial := self.command.reread(self.store.log_file(earlier.run_id))) is None:
                continue
            self.example = earlier
            if not trial.curve or earlier.run_id == run.id:
                continue
            changes = {
                "run_id": run.id,
                "group": [run.id],
                "trainer": self.history.trainer,
                "config": recipe.config,
                "status": trial.ended or "done",
                "curve": trial.curve,
            }
            record = earlier.model_copy(update=changes | {"error": None, "traceback": None})
            self._unsaved.append((earlier, record))
            return record
        return None

    def save(self) -> None:
        """Apart from `reread`, so that `sweeper plan` writes nothing."""
        while self._unsaved:
            earlier, record = self._unsaved.pop()
            self.store.copy_files(earlier.run_id, record.run_id)
            shutil.copy(self.store.log_file(earlier.run_id), self.store.log_file(record.run_id))
            self.store.write(record)

    @cached_property
    def _by_call(self) -> dict[str, list[Record]]:
        index = defaultdict(list)
        for record in (record for record in self.history.of_project if not record.clashed):
            index[_call(record.command, record.seed, record.code, record.inputs)].append(record)
        return index


def _call(line: list[str], seed: int, code: str, inputs: dict[str, str]) -> str:
    return digest_of([line, seed, code, inputs])
