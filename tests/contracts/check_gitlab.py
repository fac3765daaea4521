"""Validates the GitLab stand-in's recorded replies against the schemas of GitLab's own tests.

Exits with 1 on any mismatch, or if a schema was never used. A route that GitLab has no schema for
is listed as unchecked.
"""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft4Validator, FormatChecker

Json = Any

MAX_SHOWN = 30
JSON_TYPES = {"array", "boolean", "integer", "null", "number", "object", "string"}
ITEM = r"/projects/[^/]+/(issues|merge_requests)/\d+"
# Each route's schema is for one object of its reply. The first route that matches counts.
ROUTES = {
    r"/user": "user/public.json",
    r"/users": "user/basic.json",
    r"/projects/[^/]+|/(groups|users)/[^/]+/projects": "project.json",
    r"/projects/[^/]+/members/all/\d+": "members.json",
    r"/projects/[^/]+/labels": "labels/label.json",
    r"/projects/[^/]+/issues(/\d+)?": "issue.json",
    r"/projects/.+/merge_requests(/\d+(/merge)?)?": "merge_request.json",
    rf"{ITEM}/(notes|discussions.*)|/projects/[^/]+/events": "notes.json",
    r"/projects/[^/]+/repository/branches/[^/]+": "branch.json",
    r"/projects/[^/]+/repository/commits/\w+": "commit/basic.json",
    r"/projects/[^/]+/pipelines(/\d+)?": "pipeline/basic.json",
    r"/projects/[^/]+/(pipelines/\d+/jobs|jobs/\d+(/retry)?)": "job.json",
}
# GitLab applies these schemas only to plain notes and to jobs that have not failed. Its API
# reference documents the other fields.
FIELDS_BEYOND = {
    "notes.json": {"position", "commit_id", "resolved_by"},
    "job.json": {"failure_reason"},
}


@cache
def load(path: Path) -> Json:
    schema = inlined(json.loads(path.read_text()), path.parent)
    return schema["items"] if schema.get("type") == "array" else schema


def inlined(node: Json, folder: Path) -> Json:
    """Puts each file in place of its `$ref`, and drops types such as `date`, as Ruby's library does."""
    if isinstance(node, list):
        return [inlined(item, folder) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        path = folder / node["$ref"]
        # Nothing matches a missing file, so it matters only if a reply needs it.
        return load(path) if path.exists() else {"not": {}, "description": f"{path} is missing"}
    schema = {key: inlined(value, folder) for key, value in node.items()}
    kinds = schema.get("type")
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if isinstance(kinds, list) and not JSON_TYPES.issuperset(kinds):
        del schema["type"]
    return schema


def objects_in(reply: Json) -> Iterator[Json]:
    """A list's items, a discussion's notes, or an event's note."""
    for item in reply if isinstance(reply, list) else [reply]:
        yield from item["notes"] if "individual_note" in item else [item.get("note", item)]


def problems(folder: Path, name: str, call: Json) -> Iterator[str]:
    schema = load(folder / name)
    if name == "project.json" and call["params"].get("simple") != "true":
        # It describes the simple form, which the full one extends.
        schema = {**schema, "additionalProperties": True}
    validator = Draft4Validator(schema, format_checker=FormatChecker())
    for found in objects_in(call["reply"]):
        kept = {key: it for key, it in found.items() if key not in FIELDS_BEYOND.get(name, ())}
        for error in validator.iter_errors(kept):
            yield f"{name}: {error.json_path}: {error.message[:200]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "schemas", type=Path, help="GitLab's spec/fixtures/api/schemas/public_api/v4"
    )
    parser.add_argument("traffic", type=Path, help="the folder of HEDGEROW_TEST_GITLAB_TRAFFIC")
    arguments = parser.parse_args()
    missing = [name for name in ROUTES.values() if not (arguments.schemas / name).is_file()]
    if missing:
        parser.error(f"{arguments.schemas} lacks {', '.join(missing)}")

    checked, unchecked, failures = Counter[str](), Counter[str](), Counter[str]()
    for file in sorted(arguments.traffic.glob("*.jsonl")):
        for line in file.read_text().split("\n")[:-1]:
            call = json.loads(line)
            if call["status"] not in (200, 201) or not call["reply"]:
                continue
            names = (name for route, name in ROUTES.items() if re.fullmatch(route, call["path"]))
            if name := next(names, None):
                checked[name] += 1
                failures.update(problems(arguments.schemas, name, call))
            else:
                route = re.sub(
                    r"(?<=^/groups/).+|(?<=^/projects/)[^/]+|\b[0-9a-f]*\d\w*", ":id", call["path"]
                )
                unchecked[f"{call['method']} {route}"] += 1

    failures.update(
        f"{name}: no reply was recorded" for name in ROUTES.values() if not checked[name]
    )
    for problem, count in failures.most_common(MAX_SHOWN):
        print(f"{count} times: {problem}")
    for route, count in sorted(unchecked.items()):
        print(f"NOT CHECKED, for want of a schema: {route} ({count} replies)")
    print(
        f"{checked.total()} replies against {len(checked)} schemas: {failures.total()} mismatches"
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
