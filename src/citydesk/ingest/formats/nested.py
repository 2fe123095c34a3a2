"""Nested fields as flat columns: geo.region, and GA4's event_params.page_location."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

FieldPath = tuple[str, ...]

# GA4 lists an event's parameters as {key, value: {string_value, int_value, ...}}.
PARAMETERS = "event_params"
PAGE_PARAMETER = "page_location"
_PAGE_IN_JSON = (
    rf'"key":\s*"{PAGE_PARAMETER}",\s*"value":\s*\{{[^}}]*"string_value":\s*'
    r'(?P<url>"(?:[^"\\\x00-\x1f]|\\["\\/]|\\u[0-9a-cA-C][0-9a-fA-F]{3})*")'
)


def field_paths(field: pa.Field) -> Iterator[FieldPath]:
    if field.name == PARAMETERS and hasattr(field.type, "value_type"):
        yield PARAMETERS, PAGE_PARAMETER
    elif pa.types.is_struct(field.type):
        yield from ((field.name, *path) for inner in field.type for path in field_paths(inner))
    else:
        yield (field.name,)


def page_in_json(parameters: pa.Array) -> pa.Array:
    """In a CSV file, the list of parameters is JSON within one cell."""
    quoted = pc.struct_field(pc.extract_regex(parameters, _PAGE_IN_JSON), "url")
    return pa.array([url and json.loads(url) for url in quoted.to_pylist()], pa.string())


def pick(values: pa.Array, path: FieldPath) -> pa.Array:
    """The field at `path` below a top-level column."""
    if not path:
        return values
    if pa.types.is_struct(values.type):
        return pc.struct_field(values, list(path))
    entries = pc.list_flatten(values)
    wanted = pc.fill_null(pc.equal(pc.struct_field(entries, "key"), path[0]), False)
    rows = np.repeat(np.arange(len(values)), pc.fill_null(pc.list_value_length(values), 0))
    found = np.flatnonzero(wanted)
    entry = np.full(len(values), -1)
    entry[rows[found]] = found
    return pc.struct_field(entries, ["value", "string_value"]).take(pa.array(entry, mask=entry < 0))
