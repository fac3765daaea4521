"""Takes a merge request and an issue through their lives on the GitLab stand-in, with real clients.

Usage: use_gitlab.py GLAB URL TOKEN

The project must have the branches `by-glab` and `by-python`, each with a file of two lines that is
named after it, and a pipeline whose job `build` failed. The scenario `hosted::on_gitlab` runs this.
"""

import json
import os
import subprocess
import sys
from typing import Any

import gitlab

PROJECT = "acme/tools/garden"


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"found {found!r}, wanted {wanted!r}")


def use_glab(program: str, url: str, token: str) -> None:
    host = url.removeprefix("http://")
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": os.environ["HOME"],
        "GITLAB_HOST": host,
        "GITLAB_TOKEN": token,
        "API_PROTOCOL": "http",
        "NO_COLOR": "1",
        "GLAB_NO_PROMPT": "1",
        "GLAB_CHECK_UPDATE": "false",
        "GLAB_SEND_TELEMETRY": "false",
        # Nothing listens here, and Go uses a proxy for every host but loopback.
        "HTTPS_PROXY": "http://127.0.0.1:0",
        "HTTP_PROXY": "http://127.0.0.1:0",
    }
    clone = ["git", "clone", "--quiet", f"http://oauth2:{token}@{host}/{PROJECT}.git", "clone"]
    subprocess.run(clone, env=environment, check=True)

    def glab(*arguments: str) -> str:
        done = subprocess.run(
            [program, *arguments, "--repo", f"{url}/{PROJECT}"],
            cwd="clone",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            raise AssertionError(f"glab {arguments} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def shown(*arguments: str) -> Any:
        return json.loads(glab(*arguments, "--output", "json"))

    glab("label", "create", "--name", "chore", "--color", "#112233")
    expect([label["name"] for label in shown("label", "list")], ["chore"])
    text = ["--title", "By glab", "--description", "Text.\n/label ~quick", "--yes"]
    glab("issue", "create", *text)
    issue = shown("issue", "view", "1")
    expect((issue["description"], issue["labels"]), ("Text.", ["quick"]))
    glab("issue", "note", "1", "--message", "A note.")
    glab("issue", "close", "1")
    expect([issue["iid"] for issue in shown("issue", "list", "--closed")], [1])

    glab("mr", "create", "--source-branch", "by-glab", "--draft", "--reviewer", "writer", *text)
    expect([(it["iid"], it["draft"]) for it in shown("mr", "list")], [(1, True)])
    glab("mr", "note", "1", "--message", "A note.")
    glab("mr", "update", "1", "--ready", "--label", "chore", "--unlabel", "quick")
    request = shown("mr", "view", "1")
    expect((request["title"], request["labels"]), ("By glab", ["chore"]))
    expect([user["username"] for user in request["reviewers"]], ["writer"])
    expect("A note." in glab("mr", "view", "1", "--comments"), True)

    (pipeline,) = shown("ci", "list", "--sha", request["sha"])
    expect((pipeline["id"], pipeline["status"]), (request["head_pipeline"]["id"], "failed"))
    (job,) = shown("ci", "get", "--pipeline-id", str(pipeline["id"]))["jobs"]
    expect("the cause" in glab("ci", "trace", str(job["id"])), True)
    glab("ci", "retry", str(job["id"]))
    glab("mr", "merge", "1", "--squash", "--auto-merge=false", "--yes")
    expect(shown("mr", "view", "1")["state"], "merged")


def refusal(action: Any, *arguments: object) -> int | None:
    """The status with which the server refuses the action."""
    try:
        action(*arguments)
    except gitlab.GitlabError as error:
        return error.response_code
    return None


def use_python_gitlab(url: str, token: str) -> None:
    expect(refusal(gitlab.Gitlab(url, private_token="wrong").auth), 401)
    server = gitlab.Gitlab(url, private_token=token)
    server.auth()
    (listed,) = server.groups.get("acme").projects.list(include_subgroups=True)
    project = server.projects.get(listed.path_with_namespace)
    (writer,) = server.users.list(username="writer")
    expect(project.members_all.get(writer.id).access_level, 40)
    expect(project.branches.get("by-python").protected, False)

    issue = project.issues.create({"title": "By python-gitlab", "labels": ["chore"]})
    expect([event.action for event in issue.resourcelabelevents.list()], ["add"])
    for number in range(25):
        issue.notes.create({"body": f"Note {number}."})
    expect(len(issue.notes.list(get_all=True)), 25)
    events = project.events.list(action="commented", get_all=False)
    expect((events[0].note["noteable_iid"], events[0].note["body"]), (issue.iid, "Note 24."))

    branches = {"source_branch": "by-python", "target_branch": project.default_branch}
    fields = {"title": "Draft: By python-gitlab", **branches}
    request = project.mergerequests.get(project.mergerequests.create(fields).iid)
    expect(refusal(project.mergerequests.create, fields), 409)
    expect(refusal(request.merge), 405)
    compared: Any = project.repository_compare(request.diff_refs["base_sha"], request.sha)
    (file,) = compared["diffs"]
    place = {"position_type": "text", "new_path": file["new_path"], **request.diff_refs}
    outside = {"body": "Why?", "position": {**place, "new_line": 9}}
    expect(refusal(request.discussions.create, outside), 400)
    thread = request.discussions.create({"body": "Why?", "position": {**place, "new_line": 2}})
    thread.notes.create({"body": "Because."})
    request.notes.create({"body": "Deleted at once."}).delete()
    (thread,) = request.discussions.list()
    expect([note["body"] for note in thread.attributes["notes"]], ["Why?", "Because."])

    (job,) = project.pipelines.get(request.head_pipeline["id"]).jobs.list()
    expect(b"the cause" in project.jobs.get(job.id).trace(), True)
    project.jobs.get(job.id).retry()
    commit = project.commits.get(request.sha)
    commit.statuses.create({"name": "other", "state": "success"})
    statuses = [(status.name, status.status) for status in commit.statuses.list()]
    expect(statuses, [("build", "pending"), ("other", "success")])

    request.notes.create({"body": "Go.\n/ready\n/merge"})
    expect(project.mergerequests.get(request.iid).state, "merged")


def main() -> None:
    program, url, token = sys.argv[1:]
    use_glab(program, url, token)
    use_python_gitlab(url, token)


if __name__ == "__main__":
    main()
