"""The HTTP API's routes and the status, from the OpenAPI schema."""

import re
from typing import get_args, get_type_hints

from fastapi import FastAPI

from sorter.config.descriptions import docstrings
from sorter.console import access
from sorter.console.routes import lots, recipes, rules, running, seeing, session, teaching
from sorter.core.line_status import ControlFields, CountsJson, LineStatus, RecipeFields
from tests.reference.markdown import blocks, literal, names, prose, span, table, takes, without_null

_ROLES = {"anyone": access.Anyone, "viewer": access.Viewer, "operator": access.Operator}
_ROLES["technician"] = access.Technician
_TOPICS = {"Running": running, "Items": seeing, "Recipes": recipes, "Rules": rules, "Teaching": teaching}
_TOPICS |= {"Lots": lots, "Sessions": session}


def parts():
    app = FastAPI()
    for topic in _TOPICS.values():
        app.include_router(topic.router)
    schema, sections = app.openapi(), []
    models = schema["components"]["schemas"]
    for title, topic in _TOPICS.items():
        rows = [_route(route, schema["paths"][route.path], models) for route in topic.router.routes]
        sections += [f"## {title}", table(["Route", "Role", "Arguments", "Does or gives"], rows)]
    of_status = docstrings(ControlFields) | docstrings(RecipeFields) | docstrings(LineStatus)
    status, counts = _fields("LineStatus", of_status, models), _fields("CountsJson", docstrings(CountsJson), models)
    return {"routes": blocks(*sections), "status": status, "counts": counts}


def _route(route, operations, models):
    (method,) = route.methods
    operation, arguments = operations[method.lower()], []
    for each in operation.get("parameters", ()):
        if each["name"] != "language" and (each["in"] == "query" or "enum" in each["schema"]):
            name = each["name"].upper() if each["in"] == "path" else each["name"]
            arguments.append(_argument(name, each["schema"], each["required"]))
    if "requestBody" in operation:
        body = _model(operation["requestBody"]["content"]["application/json"]["schema"], models)
        required = body.get("required", ())
        arguments += [_argument(name, each, name in required) for name, each in body["properties"].items()]
    arguments.sort(key=lambda each: (each.startswith("("), each))
    title = f"`{method} {re.sub('{(.*?)}', lambda name: name[1].upper(), route.path)}`"
    return title, _role(route.endpoint) or "anyone", ", ".join(arguments), prose(operation.get("description"), title)


def _argument(name, schema, is_required):
    kind = without_null(schema)[0]
    values = " or ".join(kind.get("enum", ())) or (span(kind) if kind.get("maximum", 0) < 2**32 else "")
    default = f"by default {literal(schema['default'])}" if schema.get("default") else ""
    text = f"`{name}`" + "".join(
        f"{mark} {each}" for mark, each in zip(":,", filter(None, [values, default]), strict=False)
    )
    return text if is_required else f"({text})"


def _role(function):
    """The one that it asks for, or that one of its dependencies does."""
    for hint in get_type_hints(function, include_extras=True).values():
        if role := next((name for name, caller in _ROLES.items() if hint == caller), None):
            return role
        for each in get_args(hint):
            if hasattr(each, "dependency") and (role := _role(each.dependency)):
                return role
    return None


def _model(schema, models):
    """The model that a schema refers to, or lists."""
    schema = without_null(schema)[0]
    return models.get(schema.get("items", schema).get("$ref", "").rpartition("/")[2])


def _fields(model, meanings, models):
    rows = []
    for name, schema in models[model]["properties"].items():
        kind, inner = takes(schema).replace("table", "object"), _model(schema, models)
        if len(without_null(schema)) < len(schema.get("anyOf", ())):
            kind = f"null or {kind}"
        if inner:
            kind += ": [counts](#the-counts)" if name == "counts" else f": {names(inner['properties'])}"
        rows.append((f"`{name}`", kind, prose(meanings.get(name), f"The status's {name}")))
    return table(["Field", "Type", "Meaning"], rows)
