"""The idle benchmark's peer: a plain poller, which keeps its ETags in memory.

For each line of input it polls every repository of the organisation once, and prints how many
replies had changed. It reads the least that shows a push, a comment, a review or a CI result.
"""

import json
import os
import sys
from collections.abc import Iterator
from http import HTTPStatus
from http.client import HTTPConnection
from itertools import count
from typing import Any
from urllib.parse import urlsplit

PAGE = 100


class Poller:
    def __init__(self, url: str, token: str) -> None:
        self.connection = HTTPConnection(urlsplit(url).netloc)
        self.headers = {
            "authorization": f"Bearer {token}",
            "user-agent": "poller",
            "x-github-api-version": "2022-11-28",
        }
        self.known: dict[str, tuple[str, list[str]]] = {}
        self.changed = 0

    def get(self, path: str, *field: str) -> list[str]:
        """Returns that field of each item of a list, or nothing if no field is named."""
        etag, values = self.known.get(path, ("", []))
        self.connection.request("GET", path, headers=self.headers | {"if-none-match": etag})
        response = self.connection.getresponse()
        body = response.read()
        if response.status == HTTPStatus.NOT_MODIFIED:
            return values
        if response.status != HTTPStatus.OK:
            raise RuntimeError(f"{path} answered {response.status}")
        items: list[Any] = json.loads(body) if field else []
        for name in field:
            items = [item[name] for item in items]
        self.known[path] = (response.headers["etag"], items)
        self.changed += 1
        return items

    def repositories(self, organisation: str) -> Iterator[str]:
        for page in count(1):
            names = self.get(f"/orgs/{organisation}/repos?per_page={PAGE}&page={page}", "full_name")
            yield from names
            if len(names) < PAGE:
                return

    def poll(self, organisation: str) -> int:
        self.changed = 0
        for name in self.repositories(organisation):
            self.get(f"/repos/{name}/branches")
            self.get(f"/repos/{name}/issues?sort=updated")
            for commit in self.get(f"/repos/{name}/pulls", "head", "sha"):
                self.get(f"/repos/{name}/commits/{commit}/status")
                self.get(f"/repos/{name}/commits/{commit}/check-runs")
        return self.changed


if __name__ == "__main__":
    poller = Poller(os.environ["GITHUB_API_URL"], os.environ["GITHUB_TOKEN"])
    for _ in sys.stdin:
        print(poller.poll(sys.argv[1]), flush=True)
