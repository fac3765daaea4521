"""Sends each of GitHub's example webhooks to `hedgerow serve`, as JSON and as a form.

feed_webhooks.py DESCRIPTIONS_FOLDER HEDGEROW
"""

import hmac
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

SECRET = "a secret for the examples"
ACCEPTED = 202
IGNORED = 200
# A change of any of these kinds can move a task, so the server must not ignore any.
MUST_BE_READ = {
    ("push", "heads"),
    ("pull_request", "opened"),
    ("pull_request", "closed"),
    ("pull_request", "synchronize"),
    ("pull_request_review", "submitted"),
    ("pull_request_review_comment", "created"),
    ("issues", "labeled"),
    ("issue_comment", "created"),
}


def deliveries(folder: Path) -> Iterator[tuple[str, str | None, str, bytes]]:
    for event, examples in json.loads((folder / "webhook-examples.json").read_text()).items():
        for example in examples:
            text = json.dumps(example)
            form = urlencode({"payload": text})
            # A push has no action. What matters is whether it is of "heads" or of "tags".
            kind = event, example["ref"].split("/")[1] if event == "push" else example.get("action")
            yield *kind, "application/json", text.encode()
            yield *kind, "application/x-www-form-urlencoded", form.encode()


def feed(address: str, folder: Path) -> int:
    connection = HTTPConnection(address, timeout=30)
    statuses: Counter[int] = Counter()
    wrong = 0
    for event, action, content_type, body in deliveries(folder):
        signature = hmac.new(SECRET.encode(), body, "sha256").hexdigest()
        headers = {
            "Content-Type": content_type,
            "X-GitHub-Event": event,
            "X-Hub-Signature-256": f"sha256={signature}",
        }
        connection.request("POST", "/webhooks/github", body, headers)
        response = connection.getresponse()
        response.read()
        statuses[response.status] += 1
        may_ignore = (event, action) not in MUST_BE_READ
        if response.status != ACCEPTED and not (may_ignore and response.status == IGNORED):
            wrong += 1
            print(f"{event} {action} as {content_type}: {response.status}")
    print(f"{statuses.total()} example webhooks, {statuses[ACCEPTED]} accepted, {wrong} wrong")
    return 1 if wrong or not statuses else 0


def main(folder: str, program: str) -> int:
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "HEDGEROW_HOME": home, "HEDGEROW_WEBHOOK_SECRET": SECRET}
        command = [program, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(
            command, env=environment, stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                for line in server.stderr or []:
                    if "listening on http://" in line:
                        return feed(line.split("http://")[1].strip(), Path(folder))
                    print(line, end="")
                return 1
            finally:
                server.terminate()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
