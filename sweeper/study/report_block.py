"""These are the entries of a study's `report` list. An axis is a grid axis's name, or `variant`."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from sweeper.study.section import Section

Quoted = int | float | str
"""A published figure is a number, or text such as "89.4 ± 0.2" or "no convergence"."""
RUN_FILES = {"confusion": "predictions.npz", "tsne": "embedding.npz"}
"""Each of these kinds is drawn from a file that a run kept."""


class Entry(Section):
    name: str | None = Field(default=None, min_length=1)
    """This names its files, without a suffix. The default is its kind."""

    def axes(self) -> dict[tuple[str, ...], str]:
        """Returns the axes that it names, by where it names them."""
        named = {field: getattr(self, field, None) for field in ("rows", "columns", "x", "hue")}
        return {(field,): axis for field, axis in named.items() if axis is not None}

    @model_validator(mode="after")
    def _names_each_axis_once(self) -> Self:
        axes = self.axes()
        if len(set(axes.values())) < len(axes):
            raise ValueError(f"{' and '.join(place[0] for place in axes)} must be different axes")
        return self


class MetricEntry(Entry):
    metric: str | None = None
    """The default is the study's metric. Only that one has a best cell."""


class Heatmap(MetricEntry):
    """Every other axis becomes panels."""

    rows: str
    columns: str


class Line(MetricEntry):
    """This shows the metric along one axis. Every other axis becomes panels."""

    x: str
    hue: str | None = None
    """Each value of this axis gets a line."""


class Published(Section):
    """Other people's figures appear only in columns marked as published."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    source: str = Field(min_length=1)
    """This is printed under the table."""
    figures: dict[str, dict[str, Quoted | None] | Quoted] = Field(min_length=1)
    """They are keyed by row label, then by column label if the table has `columns`."""


class TableMetric(Section):
    name: str
    mode: Literal["max", "min"] | None = None
    """Without a direction, only the study's own metric has a best."""
    percent: bool | None = None
    digits: int | None = Field(default=None, ge=0, le=12)

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class Table(MetricEntry):
    """Every other axis becomes more rows."""

    rows: str | None = None
    columns: str | None = None
    metrics: list[TableMetric] = []
    """Each of these gets columns of its own, in place of `metric`."""
    percent: bool = False
    """Fractions are shown times 100."""
    digits: int | None = Field(default=None, ge=0, le=12)
    """This many decimals are shown. By default the spread decides."""
    order: Literal["best"] | list[Any] = []
    """Rows are sorted best first, or these values of `rows` and `columns` come first."""
    means: bool = True
    """A table across tasks ends with each row's mean and mean rank."""
    second: bool = True
    """The second best is underlined."""
    published: Published | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.metrics and self.metric:
            raise ValueError("give metric or metrics, not both")
        if self.published and (self.rows is None or len(self.metrics) > 1):
            raise ValueError("a table with published figures needs rows, and has one metric")
        for row, figures in (self.published.figures if self.published else {}).items():
            if isinstance(figures, dict) != (self.columns is not None):
                wanted = "a figure for each column label" if self.columns else "one figure"
                raise ValueError(f"the published row {row!r} needs {wanted}")
        return self


class Curves(MetricEntry):
    """This shows a metric during training, with a line for each cell."""

    hue: str | None = None
    """Each value of this axis gets a line, and every other axis becomes panels."""


class RunFigure(Entry):
    """This is drawn from the files of the first finished seed of each variant's best cell."""

    where: dict[str, Any] = {}
    """Only the cells with these values, by axis, are considered."""

    def axes(self) -> dict[tuple[str, ...], str]:
        return {("where", axis): axis for axis in self.where}


class Style(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    labels: dict[str, str] = {}
    """These are the display names of keys, metrics, variants and values."""
    captions: bool = True
    """Off leaves a bare LaTeX tabular, and figures without their notes."""
    stamps: bool = True
    """Off leaves out the line that names the study. Warnings stay."""


class ReportEntry(Section):
    """An entry has one kind of figure or table. A kind that needs no settings can stand alone."""

    heatmap: Heatmap | None = None
    line: Line | None = None
    table: Table | None = None
    curves: Curves | None = None
    tsne: RunFigure | None = None
    """This shows `embedding.npz` by domain, label and correctness."""
    confusion: RunFigure | None = None
    """This is drawn from `predictions.npz`."""

    @model_validator(mode="before")
    @classmethod
    def _bare_kind(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {value: {}}
        if isinstance(value, dict) and list(value.values()) == [None]:
            return {kind: {} for kind in value}
        return value

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(settings is not None for _, settings in self) != 1:
            raise ValueError(f"give exactly one of {', '.join(type(self).model_fields)}")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind, settings in self if settings is not None)

    @property
    def settings(self) -> Entry:
        return getattr(self, self.kind)

    def swept_keys(self) -> dict[tuple[str, ...], str]:
        """Returns the axes that it names, by where it names them, so that they can be checked."""
        return {(self.kind, *place): axis for place, axis in self.settings.axes().items()}
