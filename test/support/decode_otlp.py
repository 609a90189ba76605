"""Decodes an OTLP profiles request with the official definitions, checks its dictionary, and prints it resolved."""

import json
import sys

from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import ExportProfilesServiceRequest

request = ExportProfilesServiceRequest.FromString(sys.stdin.buffer.read())
size = request.ByteSize()
request.DiscardUnknownFields()
assert request.ByteSize() == size, "unknown fields"

TABLES = ["mapping", "location", "function", "link", "string", "attribute", "stack"]
tables = {name: getattr(request.dictionary, f"{name}_table") for name in TABLES}
used = {name: {0} for name in TABLES}


def entry(table, index):
    assert 0 <= index < len(tables[table]), f"{table} {index} is out of range"
    used[table].add(index)
    return tables[table][index]


def value(any_value):
    return getattr(any_value, any_value.WhichOneof("value"))


def attributes(message):
    pairs = [entry("attribute", index) for index in message.attribute_indices]
    return {entry("string", pair.key_strindex): value(pair.value) for pair in pairs}


def frames(index):
    """A native frame ends with its library, that library's attributes, and its address."""
    location = entry("location", index)
    mapping = entry("mapping", location.mapping_index)
    native = [entry("string", mapping.filename_strindex), attributes(mapping), location.address]
    assert not location.mapping_index or mapping.memory_start <= location.address < mapping.memory_limit
    for line in location.lines:
        function = entry("function", line.function_index)
        frame = [entry("string", function.name_strindex), entry("string", function.filename_strindex), line.line]
        yield frame + native if location.mapping_index else frame


def sample(message):
    link = entry("link", message.link_index)
    return {
        "stack": [frame for index in entry("stack", message.stack_index).location_indices for frame in frames(index)],
        "attributes": attributes(message),
        "link": [link.trace_id.hex(), link.span_id.hex()] if message.link_index else None,
        "values": list(message.values),
        "timestamps": list(message.timestamps_unix_nano),
    }


def profile(message):
    began, ended = message.time_unix_nano, message.time_unix_nano + message.duration_nano
    identities = {(each.stack_index, tuple(each.attribute_indices), each.link_index) for each in message.samples}
    assert len(identities) == len(message.samples), "samples that should be merged"
    for each in message.samples:
        assert len(each.timestamps_unix_nano) in (0, len(each.values)), "timestamps do not pair with values"
        assert all(began <= time < ended for time in each.timestamps_unix_nano), "a timestamp is outside its profile"
    return {
        "type": entry("string", message.sample_type.type_strindex),
        "unit": entry("string", message.sample_type.unit_strindex),
        "began": began,
        "samples": [sample(each) for each in message.samples],
    }


resources = [
    {
        "attributes": {pair.key: value(pair.value) for pair in resource.resource.attributes},
        "profiles": [profile(each) for scope in resource.scope_profiles for each in scope.profiles],
    }
    for resource in request.resource_profiles
]

for name, table in tables.items():
    encoded = [item.encode() if name == "string" else item.SerializeToString() for item in table]
    empty = b"\x0a\x10" + bytes(16) + b"\x12\x08" + bytes(8) if name == "link" else b""
    assert encoded[:1] == [empty], f"{name} 0 is not the empty entry"
    assert len(set(encoded)) == len(encoded), f"a {name} is repeated"
    assert len(used[name]) == len(encoded), f"a {name} is never used"

json.dump(resources, sys.stdout)
