"""This gives editors the JSON Schema of a study file as it is written."""

from typing import Any

from sweeper.study.schema import Study


def study_schema() -> dict[str, Any]:
    schema = Study.model_json_schema()
    fields, blocks = schema["properties"], schema["$defs"]
    number, text = {"type": "number"}, {"type": "string"}
    ends = dict.fromkeys(("from", "to", "step", "count"), number) | {"log": {"type": "boolean"}}
    span = {"type": "object", "properties": ends, "required": ["from", "to"]}

    def widen(field: dict[str, Any], *others: dict[str, Any]) -> None:
        own = {key: field.pop(key) for key in list(field) if key not in ("description", "default")}
        field["anyOf"] = [own, *others]

    widen(fields["seeds"], {"type": "integer", "minimum": 1}, span, {"required": ["min", "max"]})
    widen(fields["grid"]["additionalProperties"], span, {"type": "object"})
    widen(fields["report"]["items"], text)
    for name in ("metrics_from", "require", "tasks", "repeats", "patterns"):
        widen(fields[name], text)
    widen(fields["env"]["additionalProperties"], {"type": ["number", "boolean"]})
    widen(fields["command"], {"type": "array"})
    widen(fields["variants"]["additionalProperties"], {"type": "null"})
    widen(
        blocks["Search"]["properties"]["space"]["additionalProperties"],
        {"type": ["array", "object"]},
    )
    for duration in (
        fields["timeout"],
        blocks["Checkpoints"]["properties"]["every"],
        blocks["Search"]["properties"]["time"],
    ):
        widen(duration, text)
    for name in ("grid", "variants", "search", "ablation"):
        widen(fields[name], {"type": "null"})
    # Any file may be one layer of several, so none has to be complete.
    for block in (schema, blocks["Search"], blocks["Ablation"], blocks["Metric"]):
        block.pop("required", None)
    fields["extends"] = {"type": ["string", "array"], "description": "Studies to start from."}
    fields["profiles"] = {"type": "object", "additionalProperties": {"$ref": "#"}}
    fields["default_profile"] = {"type": ["string", "object"], "description": "Or {gpu:, cpu:}."}
    return schema | {"patternProperties": {r"\.": {}}}
