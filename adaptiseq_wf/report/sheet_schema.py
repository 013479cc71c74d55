"""A pipeline's schema of its samplesheet: JSON Schema, applied to cells as nf-schema applies it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import Struct

from adaptiseq_wf.model.text import first_few, one_line

Json = dict[str, Any]
_COMBINED = ("allOf", "anyOf", "oneOf")


class Fault(Struct, frozen=True):
    column: str  # whose value is refused; empty if the row as a whole is
    text: str  # a sentence without its subject, which is the pipeline


class SheetSchema:
    """jsonschema is imported on first use, since most commands validate nothing."""

    def __init__(self, document: Json) -> None:
        self.document = document
        self._row: Json = document["items"]
        self.columns: dict[str, Json] = {
            title: rules if isinstance(rules, dict) else {}
            for title, rules in self._row["properties"].items()
        }
        self.required: list[str] = self._row.get("required", [])
        self.is_closed = self._row.get("additionalProperties") is False
        self.defaults = {
            title: str(value).lower() if isinstance(value, bool) else str(value)
            for title, rules in self.columns.items()
            if (value := rules.get("default")) is not None
        }
        self._types = {title: _types(rules) for title, rules in self.columns.items()}

    def choices(self, column: str) -> list[str]:
        return [str(one) for part in _parts(self.columns[column]) for one in part.get("enum", ())]

    def unique_columns(self) -> list[list[str]]:
        """Each set of columns whose values no two rows may share."""
        parts = (*_parts(self.document), *_parts(self._row))
        found = [part["uniqueEntries"] for part in parts if part.get("uniqueEntries")]
        for title, rules in self.columns.items():
            if others := rules.get("unique"):  # the spelling of nf-schema's forerunner
                found.append([title, *(others if isinstance(others, list) else ())])
        return found

    def accepts(self, column: str, cell: str) -> bool:
        return bool(self._cell_validators[column].is_valid(self._typed(column, cell)))

    def refusal(self, column: str, cell: str) -> str:
        rules = self.columns[column]
        if choices := self.choices(column):
            wanted = f"it takes {', '.join(choices)}"
        elif isinstance(rules.get("errorMessage"), str):
            wanted = one_line(rules["errorMessage"]).rstrip(".")
        else:
            errors = self._cell_validators[column].iter_errors(self._typed(column, cell))
            wanted = next((error.message for error in errors), "it does not fit the other cells")
        return f"refuses '{cell}' in the column {column}; {wanted}"

    def faults(self, row: Mapping[str, str]) -> Iterator[Fault]:
        """An empty cell counts as absent."""
        cells = {t: self._typed(t, cell) for t, cell in row.items() if cell and t in self.columns}
        missing: dict[str, None] = {}
        for error in self._validator.iter_errors(cells):
            if error.path:
                column = error.path[0]
                yield Fault(column, self.refusal(column, row[column]))
            elif lacking := _lacking(error):
                missing |= dict.fromkeys(lacking)
            else:
                message = error.schema.get("errorMessage") if error.schema is not False else ""
                yield Fault("", f"refuses the row: {message or error.message}")
        if missing:
            named = [self._with_choices(title) for title in missing]
            which = "the column" if len(named) == 1 else "the columns"
            yield Fault("", f"needs {which} {', '.join(named)}; {ADD_COLUMN}")

    def _with_choices(self, column: str) -> str:
        choices = self.choices(column) if column in self.columns else []
        return f"{column} ({first_few(choices, 8)})" if choices else column

    def _typed(self, column: str, cell: str) -> object:
        types = self._types[column]
        if "integer" in types and re.fullmatch(r"-?[0-9]{1,18}", cell):
            return int(cell)
        if "number" in types and re.fullmatch(r"-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?", cell):
            return float(cell)
        if "boolean" in types and cell.lower() in ("true", "false"):
            return cell.lower() == "true"
        return cell

    @cached_property
    def _validator(self) -> Any:
        # nf-schema's forerunner listed, under a column, the columns that it needs.
        needs = [
            {"if": {"required": [title]}, "then": {"required": others}}
            for title, rules in self.columns.items()
            if isinstance(others := rules.get("dependentRequired"), list)
        ]
        row = self._row | {"allOf": [*self._row.get("allOf", ()), *needs]}
        return _validator_class(self.document)(row)

    @cached_property
    def _cell_validators(self) -> dict[str, Any]:
        return {t: self._validator.evolve(schema=rules) for t, rules in self.columns.items()}


ADD_COLUMN = "fill that in on the sheet that you give with --samples"


def checked_schema(document: object) -> SheetSchema:
    """For a document from outside. Raises ValueError, with the reason, if it is of no use."""
    from jsonschema import SchemaError

    try:
        whole = _self_contained(document, document)
    except RecursionError:
        raise ValueError("its references go round in a circle") from None
    row = whole.get("items") if isinstance(whole, dict) else None
    if not (isinstance(row, dict) and isinstance(row.get("properties"), dict)):
        raise ValueError("it lists no columns; a pipeline's assets/schema_input.json does")
    if not isinstance(whole.get("$schema", ""), str):
        raise ValueError("its $schema is not a text")
    plain: Json = {  # without the lists that are not JSON Schema
        title: rules | {"dependentRequired": {}} if isinstance(rules, dict) else rules
        for title, rules in row["properties"].items()
    }
    try:
        _validator_class(whole).check_schema(whole | {"items": row | {"properties": plain}})
    except SchemaError as error:
        raise ValueError(f"{error.message}, at {error.json_path}") from None
    return SheetSchema(whole)


def _validator_class(document: Json) -> Any:
    from jsonschema.validators import Draft202012Validator, validator_for

    return validator_for(document, default=Draft202012Validator)


def _self_contained(part: Any, document: Any) -> Any:
    """`part`, with what it refers to written out, so that validation never fetches anything."""
    if isinstance(part, list):
        return [_self_contained(one, document) for one in part]
    if not isinstance(part, dict):
        return part
    part = dict(part)
    for keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
        if keyword in part:
            part = _self_contained(_referred(part.pop(keyword), document), document) | part
    if isinstance(part.get("pattern"), str):
        try:
            re.compile(part["pattern"])
        except re.error:  # A pattern that only Java reads is left for the pipeline to check.
            del part["pattern"]
    return {key: _self_contained(value, document) for key, value in part.items()}


def _referred(reference: object, document: Any) -> Json:
    start, *steps = str(reference).split("/")
    with suppress(KeyError, TypeError):
        for step in steps:
            document = document[step]
        if start == "#" and isinstance(document, dict):
            return document
    raise ValueError(f"it refers to {reference}, which is not in the file")


def _parts(rules: Json) -> Iterator[Json]:
    yield rules
    for keyword in _COMBINED:
        for part in rules.get(keyword, ()):
            yield from _parts(part) if isinstance(part, dict) else ()


def _types(rules: Json) -> set[str]:
    names = {int: "integer", float: "number", bool: "boolean"}
    found: set[str] = set()
    for part in _parts(rules):
        given = part.get("type", [])
        found.update([given] if isinstance(given, str) else given)
        found.update(names.get(type(one), "string") for one in part.get("enum", ()))
    return found


def _lacking(error: Any) -> list[str]:
    """The columns whose absence is the error. Among alternatives, the first one counts."""
    cells, rule = error.instance, error.validator_value
    if error.validator == "required" and not error.path:
        return [title for title in rule if title not in cells]
    if error.validator in ("dependentRequired", "dependencies"):
        lists = [rule[title] for title in cells if isinstance(rule.get(title), list)]
        return [title for others in lists for title in others if title not in cells]
    return next(filter(None, map(_lacking, error.context)), [])
