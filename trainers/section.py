"""Defines what all sections of the config share."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Weight = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=1)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


def name_of(section: type[Section]) -> str:
    """Returns the value of `name` that selects a section from its union."""
    return str(section.model_fields["name"].default)


def one_of(sections: Iterable[type[Section]]) -> Any:
    """Returns the type of a field that holds any one of these sections, chosen by its `name`."""
    return Annotated[reduce(or_, sections), Field(discriminator="name")]
