"""Validates the GitHub stand-in's recorded traffic against GitHub's own descriptions.

Exits with 1 on any mismatch, or if there is no traffic.
"""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import graphql
from jsonschema import Draft4Validator, FormatChecker

Json = Any

API_VERSION = "2022-11-28"
NOT_MODIFIED = 304
# Any route can give these, though the description lists them on some only.
COMMON_REFUSALS = {401, 403, 404}
MAX_SHOWN = 30
# An excerpt of the description may lack these routes. Their calls are then reported as unchecked.
OPTIONAL_ROUTES = {
    "/repos/{owner}/{repo}/actions/runs": r"/repos/[^/]+/[^/]+/actions/runs.*",
    "/repos/{owner}/{repo}/branches": r"/repos/[^/]+/[^/]+/branches",
    "/orgs/{org}/repos": r"/orgs/[^/]+/repos",
    "/user/repos": r"/user/repos",
    "/orgs/{org}/installation": r"/orgs/[^/]+/installation",
    "/users/{username}/installation": r"/users/[^/]+/installation",
}


def with_nulls(node: Json) -> Json:
    """Turns OpenAPI's `nullable` into JSON Schema."""
    if isinstance(node, list):
        return [with_nulls(item) for item in node]
    if not isinstance(node, dict):
        return node
    schema = {key: with_nulls(value) for key, value in node.items()}
    if schema.get("nullable") is True:
        return {"anyOf": [schema, {"type": "null"}]}
    return schema


class Rest:
    """The REST description."""

    def __init__(self, description: Json) -> None:
        self.description = with_nulls(description)
        self.validator = Draft4Validator(self.description, format_checker=FormatChecker())
        # A literal segment wins over a parameter.
        templates = sorted(description["paths"], key=lambda template: template.count("{"))
        self.routes = [(re.compile(re.sub(r"\{\w+\}", "[^/]+", t)), t) for t in templates]

    def template_of(self, path: str) -> str | None:
        return next((name for pattern, name in self.routes if pattern.fullmatch(path)), None)

    def problems(self, call: Json) -> Iterator[str]:
        methods = self.description["paths"].get(self.template_of(call["path"]), {})
        operation = methods.get(call["method"].lower())
        if operation is None:
            yield "no such route"
            return
        yield from self.query_problems(operation, call["query"])
        yield from self.body_problems(operation, call["request"])
        if not call["injected"]:
            yield from self.reply_problems(operation, call)

    def query_problems(self, operation: Json, query: dict[str, str]) -> Iterator[str]:
        parameters = map(self.resolved, operation.get("parameters", []))
        schemas = {p["name"]: p["schema"] for p in parameters if p["in"] == "query"}
        for name, text in query.items():
            if name not in schemas:
                yield f"unknown parameter {name}"
                continue
            is_number = schemas[name].get("type") == "integer" and text.isdigit()
            yield from self.mismatches(name, schemas[name], int(text) if is_number else text)

    def body_problems(self, operation: Json, body: Json) -> Iterator[str]:
        described = self.resolved(operation.get("requestBody", {}))
        if body is None:
            if described.get("required"):
                yield "the request has no body"
        elif not described:
            yield "the request has a body, and the route takes none"
        else:
            schema = described["content"]["application/json"]["schema"]
            yield from self.mismatches("request", schema, body)
            yield from self.unknown_fields(schema, body)

    def reply_problems(self, operation: Json, call: Json) -> Iterator[str]:
        status, reply = call["status"], call["reply"]
        described = operation["responses"].get(str(status))
        if status == NOT_MODIFIED:
            if not call["conditional"] or call["method"] != "GET" or reply is not None:
                yield "a 304 that answers no conditional GET, or has a body"
        elif described is not None:
            content = self.resolved(described).get("content", {}).get("application/json")
            if content is not None:
                yield from self.mismatches("reply", content["schema"], reply)
            elif reply is not None:
                yield "the reply has a body, and the route gives none"
        elif status in COMMON_REFUSALS:
            yield from self.mismatches("reply", {"$ref": "#/components/schemas/basic-error"}, reply)
        else:
            yield f"the route never answers {status}"

    def mismatches(self, what: str, schema: Json, value: Json) -> Iterator[str]:
        for error in self.validator.evolve(schema=schema).iter_errors(value):
            cause = error.context[0] if error.context else error
            yield f"{what} {cause.json_path}: {cause.message[-200:]}"

    def unknown_fields(self, schema: Json, value: Json) -> Iterator[str]:
        """The description allows any extra field, which would hide a misspelled one."""
        shapes = list(self.alternatives(schema))
        if isinstance(value, dict):
            for name, inner in value.items():
                known = [s["properties"][name] for s in shapes if name in s.get("properties", {})]
                if known:
                    yield from self.unknown_fields({"anyOf": known}, inner)
                else:
                    yield f"unknown field {name} in the request"
        elif isinstance(value, list):
            for item in value:
                items = [shape["items"] for shape in shapes if "items" in shape]
                yield from self.unknown_fields({"anyOf": items}, item)

    def alternatives(self, schema: Json) -> Iterator[Json]:
        schema = self.resolved(schema)
        yield schema
        for keyword in ("anyOf", "oneOf", "allOf"):
            for inner in schema.get(keyword, []):
                yield from self.alternatives(inner)

    def resolved(self, node: Json) -> Json:
        while "$ref" in node:
            keys, node = node["$ref"].split("/")[1:], self.description
            for key in keys:
                node = node[key]
        return node


def by_alias(source: Json, info: graphql.GraphQLResolveInfo[Any], **_arguments: Json) -> Json:
    """A reply has each field under its alias, if it has one."""
    return source.get(info.path.key) if source else None


def graphql_problems(schema: graphql.GraphQLSchema, call: Json) -> Iterator[str]:
    """Runs the operation with the reply as its data, which must then come out unchanged."""
    request, reply = call["request"], call["reply"]
    try:
        document = graphql.parse(request["query"])
    except graphql.GraphQLError as error:
        yield error.message
        return
    if errors := graphql.validate(schema, document):
        yield from (error.message for error in errors)
        return
    if call["injected"] or call["status"] in COMMON_REFUSALS:
        return
    if not all("message" in error for error in reply.get("errors", [])):
        yield "an error has no message"
    data = reply.get("data")
    # A rate limit refuses the whole operation.
    if data is None and reply.get("errors"):
        return
    result = graphql.execute_sync(
        schema, document, data, variable_values=request.get("variables"), field_resolver=by_alias
    )
    yield from (error.message for error in result.errors or [])
    if result.data != data:
        yield f"the reply contains {data}, and the operation selects {result.data}"


def recorded(folder: Path) -> Iterator[Json]:
    for file in sorted(folder.glob("*.jsonl")):
        with file.open(encoding="utf-8") as lines:
            yield from map(json.loads, lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("descriptions", type=Path, help="has rest.openapi.json and schema.graphql")
    parser.add_argument("traffic", type=Path, help="what HEDGEROW_TEST_GITHUB_TRAFFIC named")
    arguments = parser.parse_args()
    try:
        rest = Rest(json.loads((arguments.descriptions / "rest.openapi.json").read_bytes()))
        source = (arguments.descriptions / "schema.graphql").read_text(encoding="utf-8")
    except OSError as error:
        parser.error(f"cannot read GitHub's descriptions: {error}")
    # GitHub's schema breaks some rules for schemas. Operations are checked all the same.
    schema = graphql.build_schema(source, assume_valid=True)

    routes: Counter[str] = Counter()
    problems: Counter[str] = Counter()
    unchecked: Counter[str] = Counter()
    lacking = [name for name in OPTIONAL_ROUTES if name not in rest.description["paths"]]
    injected = 0
    for call in recorded(arguments.traffic):
        if lacked := [it for it in lacking if re.fullmatch(OPTIONAL_ROUTES[it], call["path"])]:
            unchecked.update(lacked)
            continue
        route = f"{call['method']} {rest.template_of(call['path']) or call['path']}"
        routes[route] += 1
        injected += call["injected"]
        found = list(
            graphql_problems(schema, call) if route == "POST /graphql" else rest.problems(call)
        )
        if call["api_versions"] != [API_VERSION]:
            found.append(f"X-GitHub-Api-Version is {call['api_versions']}")
        problems.update(f"{route} ({call['status']}): {problem}" for problem in found)

    for route, count in sorted(routes.items()):
        print(f"{count:6} {route}")
    for problem, count in problems.most_common(MAX_SHOWN):
        print(f"{count:6} x {problem}", file=sys.stderr)
    print(
        f"{routes.total()} requests on {len(routes)} routes and {routes.total() - injected} "
        f"replies checked, {injected} injected replies left out, {problems.total()} mismatches"
    )
    for name, count in unchecked.items():
        print(f"NOT CHECKED: {count} requests, as the description lacks {name}")
    if not routes:
        print(f"no traffic was recorded in {arguments.traffic}", file=sys.stderr)
    return 1 if problems or not routes else 0


if __name__ == "__main__":
    sys.exit(main())
