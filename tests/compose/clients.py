"""The test's clients for Gitea and the stand-in model."""

import base64
import json
import urllib.error
import urllib.request
from typing import Any

from projects import Files

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(url: str, body: object = None, authorization: str = "") -> Any:
    headers = {"content-type": "application/json", "authorization": authorization}
    data = None if body is None else json.dumps(body).encode()
    with DIRECT.open(urllib.request.Request(url, data, headers), timeout=60) as response:
        return json.loads(response.read() or "null")


def status_of(url: str, token: str = "") -> int:
    headers = {"authorization": f"Bearer {token}"} if token else {}
    try:
        with DIRECT.open(urllib.request.Request(url, headers=headers), timeout=60) as response:
            return int(response.status)
    except urllib.error.HTTPError as error:
        return error.code


class Forge:
    def __init__(self, url: str, password: str) -> None:
        self.url = url
        self.authorization = "Basic " + base64.b64encode(f"owner:{password}".encode()).decode()

    def api(self, path: str, body: object = None) -> Any:
        return call(f"{self.url}/api/v1/{path}", body, self.authorization)

    def token(self) -> str:
        return str(self.api("users/owner/tokens", {"name": "fleet", "scopes": ["all"]})["sha1"])

    def create(self, repo: str, files: Files) -> None:
        self.api("user/repos", {"name": repo, "private": True, "auto_init": True})
        self.commit(repo, files)

    def commit(self, repo: str, files: Files) -> None:
        changes = [
            {
                "operation": "create",
                "path": path,
                "content": base64.b64encode(text.encode()).decode(),
            }
            for path, text in files.items()
        ]
        self.api(f"repos/owner/{repo}/contents", {"files": changes})

    def read(self, repo: str, path: str) -> str:
        return base64.b64decode(self.api(f"repos/owner/{repo}/contents/{path}")["content"]).decode()

    def merge(self, repo: str, number: int) -> None:
        """Gitea refuses until it has checked for conflicts, so the caller must retry."""
        try:
            self.api(f"repos/owner/{repo}/pulls/{number}/merge", {"Do": "squash"})
        except urllib.error.HTTPError as error:
            if error.code not in (405, 409):
                raise

    def pull_branches(self, repo: str) -> list[str]:
        pulls = self.api(f"repos/owner/{repo}/pulls?state=all")
        return sorted(pull["head"]["label"] for pull in pulls)


class Model:
    def __init__(self, url: str) -> None:
        self.url = url

    def script(self, title: str, *edits: dict[str, str]) -> None:
        call(f"{self.url}/script", {title: edits})

    def pause(self, paused: bool) -> None:
        call(f"{self.url}/pause", paused)

    def calls(self, *titles: str) -> list[dict[str, str]]:
        return [one for one in call(f"{self.url}/calls") if one["title"] in titles]
