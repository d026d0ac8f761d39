"""Every RPC of the protos, and their description as OpenAPI."""

import pkgutil
from importlib import import_module
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor, MethodDescriptor

import waypost
import waypost.client  # It imports every contract, so Pants packs them all.

Schema = dict[str, Any]

_SCALARS: dict[int, Schema] = {
    FieldDescriptor.CPPTYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.CPPTYPE_INT32: {"type": "integer"},
    FieldDescriptor.CPPTYPE_UINT32: {"type": "integer", "minimum": 0},
    FieldDescriptor.CPPTYPE_INT64: {"type": "string", "format": "int64"},
    FieldDescriptor.CPPTYPE_UINT64: {"type": "string", "format": "uint64"},
    FieldDescriptor.CPPTYPE_FLOAT: {"type": "number"},
    FieldDescriptor.CPPTYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.CPPTYPE_STRING: {"type": "string"},
}


def methods_by_path() -> dict[str, MethodDescriptor]:
    names = (module.name for module in pkgutil.iter_modules(waypost.__path__) if module.ispkg)
    return {
        f"/v1/{name}/{method.name}": method
        for name in names
        for service in import_module(f"waypost.{name}.v1.{name}_pb2").DESCRIPTOR.services_by_name.values()
        for method in service.methods
    }


def openapi() -> Schema:
    schemas: dict[str, Schema] = {
        "Error": {"type": "object", "properties": {"code": {"type": "string"}, "message": {"type": "string"}}}
    }

    def of_message(message: Descriptor) -> Schema:
        if message.full_name == "google.protobuf.Timestamp":
            return {"type": "string", "format": "date-time"}
        if message.full_name not in schemas:
            schema = schemas[message.full_name] = {"type": "object"}
            schema["properties"] = {field.name: of_field(field) for field in message.fields}
        return {"$ref": f"#/components/schemas/{message.full_name}"}

    def of_field(field: FieldDescriptor) -> Schema:
        if field.message_type and field.message_type.GetOptions().map_entry:
            return {"type": "object", "additionalProperties": of_field(field.message_type.fields_by_name["value"])}
        if field.message_type:
            one = of_message(field.message_type)
        elif field.enum_type:
            one = {"type": "string", "enum": list(field.enum_type.values_by_name)}
        else:
            one = _SCALARS[field.cpp_type] | ({"contentEncoding": "base64"} if field.type == field.TYPE_BYTES else {})
        return {"type": "array", "items": one} if field.is_repeated else one

    def operation(path: str, method: MethodDescriptor) -> Schema:
        asked, kind = of_message(method.input_type), "x-ndjson" if method.server_streaming else "json"
        asked = {"type": "array", "items": asked} if method.client_streaming else asked
        answer = {f"application/{kind}": {"schema": of_message(method.output_type)}}
        failure = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
        return {
            "operationId": "_".join(path.split("/")[2:]),
            "tags": [path.split("/")[2]],
            "requestBody": {"content": {"application/json": {"schema": asked}}},
            "responses": {
                "200": {"description": "The answer; a line for each message, where it streams", "content": answer},
                "default": {"description": "A gRPC status", "content": failure},
            },
        }

    return {
        "openapi": "3.1.0",
        "info": {"title": "Waypost", "version": "v1"},
        "paths": {path: {"post": operation(path, method)} for path, method in methods_by_path().items()},
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}],
    }
