"""Typed settings, and reading them from YAML."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from hintt.errors import UsageError

MAX_SPEAKERS = 20  # MeetEval scores no more.
MAX_YAML_DEPTH = 32

type Precision = Literal["auto", "float32", "bfloat16", "float16"]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        defer_build=True,
        allow_inf_nan=False,
    )

    @classmethod
    def parse(cls, values: object, where: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UsageError(f"{where}: {'; '.join(map(cls._explain, error.errors()))}") from None

    @classmethod
    def _explain(cls, problem: Any) -> str:
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            known = f" (known: {', '.join(cls.model_fields)})" if "." not in key else ""
            return f"unknown key {key!r}{known}"
        message: str = problem["msg"].removeprefix("Value error, ")
        return f"{key}: {message}" if key else message


class Options(Settings):
    """A plugin's options. Give `exclude=True` to any field that cannot change a result."""

    model: str | None = None
    """A hub id or a local path."""


class Speakers(Settings):
    min: Annotated[int, Field(ge=1, le=MAX_SPEAKERS)] = 1
    max: Annotated[int, Field(ge=1, le=MAX_SPEAKERS)] = MAX_SPEAKERS

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"the minimum, {self.min}, is above the maximum, {self.max}")
        return self


class _Loader(yaml.BaseLoader):
    """Leaves scalars as text for pydantic to convert, so that `language: no` stays Norwegian."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(None, None, "use 'extends', not aliases", event.start_mark)
        if self.depth >= MAX_YAML_DEPTH:
            raise yaml.YAMLError(f"nested more than {MAX_YAML_DEPTH} deep")
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        if len(mapping) < len(keys):
            twice = next(key for key in keys if keys.count(key) > 1)
            raise yaml.MarkedYAMLError(None, None, f"{twice!r} is given twice", node.start_mark)
        return mapping


_NULL = "tag:yaml.org,2002:null"
_Loader.add_implicit_resolver(_NULL, re.compile(r"^(~|null|Null|NULL|)$"), None)
_Loader.add_constructor(_NULL, lambda *_: None)


def parse_yaml(text: str | bytes, where: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise UsageError(f"{where}: {' '.join(str(error).split())}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UsageError(f"{path}: no such file")
    values = parse_yaml(path.read_bytes(), path)
    if not isinstance(values, dict):
        raise UsageError(f"{path}: expected lines of the form 'key: value'")
    return values
