"""A stand-in for the Hub on a loopback port, which the real `huggingface_hub` client talks to.

A test module gets the `hub` fixture with `pytest_plugins = ["hub_server"]`.
"""

import base64
import hashlib
import json
import os
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import datasets
import huggingface_hub
import pytest
import transformers.utils.hub
import yaml
from huggingface_hub import ModelCard, constants

LFS_SUFFIXES = (".safetensors", ".parquet")
REPO = r"(?P<id>[^/]+/[^/]+)"
API = rf"/api/(?P<kind>model|dataset)s/{REPO}"
SITE = rf"/(?:(?P<kind>dataset)s/)?{REPO}"
REVISION = r"(?P<revision>[^/]+)"
ROUTES = {
    "GET /api/whoami-v2": "whoami",
    "POST /api/repos/create": "create",
    "POST /api/validate-yaml": "validate_card",
    r"PUT /lfs/(?P<oid>\w+)": "store",
    f"GET {API}(?:/revision/{REVISION})?": "info",
    f"GET {API}/auth-check/write": "may_write",
    f"GET {API}/tree/{REVISION}(?:/(?P<folder>.*))?": "tree",
    f"POST {API}/paths-info/{REVISION}": "paths_info",
    f"POST {API}/branch/(?P<branch>.+)": "branch",
    f"POST {API}/preupload/{REVISION}": "preupload",
    f"POST {API}/commit/{REVISION}": "commit",
    rf"POST {SITE}\.git/info/lfs/objects/batch": "lfs_batch",
    f"GET {SITE}/resolve/{REVISION}/(?P<name>.+)": "resolve",
}
WRITES = {"may_write", "branch", "preupload", "commit", "lfs_batch"}


class Refusal(Exception):
    def __init__(self, status, message, code="", headers=None, **body):
        self.answer = status, {"error": message, **body}, {"X-Error-Code": code, **(headers or {})}


@dataclass
class Repository:
    """`commits` maps a commit's hash to its files, and `refs` a branch to a hash."""

    id: str
    kind: str
    private: bool
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)
    messages: list = field(default_factory=list)

    @property
    def files(self):
        """name -> bytes, on the main branch."""
        return self.at("main")

    @property
    def path(self):
        return f"datasets/{self.id}" if self.kind == "dataset" else self.id

    def sha(self, revision):
        if (sha := self.refs.get(revision, revision)) not in self.commits:
            raise Refusal(404, "Invalid rev id", "RevisionNotFound")
        return sha

    def at(self, revision):
        return self.commits[self.sha(revision)]

    def commit(self, files, message="Change", ref="main"):
        """`files` are all that the new commit holds."""
        sha = self.refs[ref] = hashlib.sha1(f"{self.path} {len(self.commits)}".encode()).hexdigest()
        self.commits[sha] = files
        self.messages.append(message)
        return sha


class Hub(ThreadingHTTPServer):
    """`requests` logs "METHOD path". `failures` maps a pattern in such a line to the status to answer with.

    The client retries a 429 or a 5xx for many seconds, except on a commit.
    """

    user, organization = "ada", "lab"
    token, read_token = "stand-in-write-token", "stand-in-read-token"

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.home = f"http://127.0.0.1:{self.server_port}", home
        self.repositories, self.blobs, self.requests, self.failures = {}, {}, [], {}

    def add(self, repo_id, folder=None, kind="model", private=True):
        """Makes a repository with no client involved, from the files at the top of `folder`."""
        paths = [path for path in Path(folder).iterdir() if path.is_file()] if folder else []
        repository = self.repositories[kind, repo_id] = Repository(repo_id, kind, private)
        repository.commit({".gitattributes": b""} | {path.name: path.read_bytes() for path in paths}, "Start")
        return repository

    def repo(self, repo_id, kind="model"):
        return self.repositories[kind, repo_id]

    def downloads(self):
        """The names of the files fetched so far."""
        return [line.split("/")[-1] for line in self.requests if re.match("GET .*/resolve/", line)]

    def environment(self, home):
        """For a process that keeps its cache in `home`. We are also its proxy, and forward nothing."""
        foreign = re.compile(r"HF_|HUGGING|TRANSFORMERS_(CACHE|OFFLINE)|\w+_PROXY$", re.IGNORECASE)
        return {name: value for name, value in os.environ.items() if not foreign.match(name)} | {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_TOKEN": self.token,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "http_proxy": self.url,
            "https_proxy": self.url,
            "no_proxy": "127.0.0.1",
        }


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        self.hub, line = self.server, f"{self.command} {self.path}"
        self.hub.requests.append(line)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            for pattern, status in self.hub.failures.items():
                if re.search(pattern, line):
                    raise Refusal(status, "The stand-in was told to fail")
            answer = self.route(line.replace("HEAD", "GET", 1).split("?")[0])
        except Refusal as refusal:
            answer = refusal.answer
        status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), headers | {"Content-Type": "application/json"}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_CONNECT = serve

    def log_message(self, *_):
        pass

    def route(self, line):
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.token not in ("", self.hub.token, self.hub.read_token):
            raise Refusal(401, "Invalid credentials in Authorization header")
        for pattern, action in ROUTES.items():
            if match := re.fullmatch(pattern, line):
                parts = {name: unquote(part) for name, part in match.groupdict().items() if part}
                if "id" in parts:
                    self.repo = self.hub.repositories.get((parts.pop("kind", "model"), parts.pop("id")))
                    if not self.repo or (self.repo.private and not self.token):
                        raise Refusal(404 if self.token else 401, "Repository not found", "RepoNotFound")
                    if action in WRITES:
                        self.require_owner(self.repo.id)
                return getattr(self, action)(**parts)
        raise Refusal(404, "The stand-in has no such route, and forwards nothing")

    def require_owner(self, repo_id):
        owners = (self.hub.user, self.hub.organization)
        if self.token != self.hub.token or repo_id.split("/")[0] not in owners:
            raise Refusal(403 if self.token else 401, f"You have no right to write to {repo_id}")

    def whoami(self):
        if not self.token:
            raise Refusal(401, "Not logged in")
        auth = {"accessToken": {"role": "write" if self.token == self.hub.token else "read"}}
        return {"name": self.hub.user, "orgs": [{"name": self.hub.organization}], "auth": auth}

    def create(self):
        asked = json.loads(self.body)
        repo_id, kind = (
            f"{asked['organization'] or self.hub.user}/{asked['name']}",
            asked.get("type", "model"),
        )
        self.require_owner(repo_id)
        if existing := self.hub.repositories.get((kind, repo_id)):
            raise Refusal(409, "You already created this repository", url=f"{self.hub.url}/{existing.path}")
        created = self.hub.add(repo_id, kind=kind, private=asked.get("visibility") == "private")
        return {"url": f"{self.hub.url}/{created.path}"}

    def validate_card(self):
        try:
            ModelCard(json.loads(self.body)["content"])
        except (ValueError, yaml.YAMLError) as error:
            raise Refusal(400, "Invalid metadata", errors=[{"message": str(error)}]) from error
        return {}

    def may_write(self):
        return {}

    def info(self, revision="main"):
        return {
            "id": self.repo.id,
            "sha": self.repo.sha(revision),
            "private": self.repo.private,
            "siblings": [{"rfilename": name} for name in self.repo.at(revision)],
        }

    def tree(self, revision, folder=""):
        entries = [
            {"type": "file", "path": name, "size": len(content), "oid": object_id(name, content)}
            for name, content in self.repo.at(revision).items()
            if not folder or name.startswith(f"{folder}/")
        ]
        if not entries:
            raise Refusal(404, "Entry not found", "EntryNotFound")
        return entries

    def paths_info(self, revision):
        paths = parse_qs(self.body.decode())["paths"]
        return [entry for entry in self.tree(revision) if entry["path"] in paths]

    def resolve(self, revision, name):
        headers = {"X-Repo-Commit": self.repo.sha(revision)}
        if (content := self.repo.at(revision).get(name)) is None:
            raise Refusal(404, "Entry not found", "EntryNotFound", headers)
        headers["ETag"] = f'"{object_id(name, content)}"'
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return 206, content[int(wanted[1]) : int(wanted[2] or len(content)) + 1], headers
        return 200, content, headers

    def branch(self, branch):
        if branch in self.repo.refs:
            raise Refusal(409, "Reference already exists")
        self.repo.refs[branch] = self.repo.sha("main")
        return {}

    def preupload(self, revision):
        present = self.repo.at(revision)
        files = [
            {
                "path": name,
                "uploadMode": "lfs" if name.endswith(LFS_SUFFIXES) else "regular",
                "shouldIgnore": False,
                "oid": object_id(name, present[name]) if name in present else None,
            }
            for name in (file["path"] for file in json.loads(self.body)["files"])
        ]
        return {"files": files}

    def lfs_batch(self):
        objects = json.loads(self.body)["objects"]
        for entry in objects:
            if entry["oid"] not in self.hub.blobs:
                entry["actions"] = {"upload": {"href": f"{self.hub.url}/lfs/{entry['oid']}"}}
        return {"transfer": "basic", "objects": objects}

    def store(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise Refusal(400, "The content does not match its hash")
        self.hub.blobs[oid] = self.body
        return {}

    def commit(self, revision):
        header, *changes = map(json.loads, self.body.splitlines())
        if header["value"].get("parentCommit") not in (None, self.repo.sha(revision)):
            raise Refusal(412, "A commit has happened since")
        files = dict(self.repo.at(revision))
        for kind, change in ((line["key"], line["value"]) for line in changes):
            if kind == "file":
                files[change["path"]] = base64.b64decode(change["content"])
            elif kind == "lfsFile":
                files[change["path"]] = self.hub.blobs[change["oid"]]
            elif files.pop(change["path"], None) is None:
                raise Refusal(404, "A file with this name doesn't exist", "EntryNotFound")
        number = 1 + sum(ref.startswith("refs/pr/") for ref in self.repo.refs)
        is_request = "create_pr" in parse_qs(urlsplit(self.path).query)
        sha = self.repo.commit(
            files, header["value"]["summary"], f"refs/pr/{number}" if is_request else revision
        )
        url = f"{self.hub.url}/{self.repo.path}"
        return {
            "commitOid": sha,
            "commitUrl": f"{url}/commit/{sha}",
            "pullRequestUrl": f"{url}/discussions/{number}" if is_request else None,
        }


def object_id(name, content):
    if name.endswith(LFS_SUFFIXES):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


@pytest.fixture
def hub(tmp_path_factory):
    """An empty Hub. This process and its children use it, logged in as `hub.user`, with an empty cache."""
    server = Hub(tmp_path_factory.mktemp("hub-home"))
    url, home = server.url, server.home
    # The libraries read the environment once, on import.
    settings = {
        constants: {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": False,
        },
        datasets.config: {
            "HF_ENDPOINT": url,
            "HUB_DATASETS_URL": url + "/datasets/{repo_id}/resolve/{revision}/{path}",
            "HF_DATASETS_CACHE": home / "datasets",
            "DOWNLOADED_DATASETS_PATH": home / "datasets" / "downloads",
            "HF_HUB_OFFLINE": False,
            "HF_UPDATE_DOWNLOAD_COUNTS": False,  # these two would call on other hosts
            "USE_PARQUET_EXPORT": False,
        },
        huggingface_hub.hf_api.api: {"endpoint": url},
    }
    with pytest.MonkeyPatch.context() as patch:
        environment = server.environment(home)
        for name in os.environ.keys() - environment.keys():
            patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        for owner, values in settings.items():
            for name, value in values.items():
                patch.setattr(owner, name, value)
        patch.setattr(transformers.utils.hub, "_hf_api", None, raising=False)  # a client, made on first use
        huggingface_hub.close_session()  # the next one reads the proxy settings
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        huggingface_hub.close_session()
        huggingface_hub.HfFileSystem.clear_instance_cache()
        server.shutdown()
        server.server_close()
