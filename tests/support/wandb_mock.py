"""Enough of a W&B server, on loopback, for the real client to add an artifact to one run."""

import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RUN = {"entity": "team", "project": "proj", "id": "abc123"}


class WandbMock(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # (operation, headers, body)
        self.faults = {}  # by operation: statuses to answer with first
        self.config = {
            "lr": {"value": 0.1},
            "_wandb": {"value": {"t": {"1": [1]}, "cli_version": "0.1"}},
        }
        self.summary = {"loss": 0.5, "_runtime": 12.5, "_step": 7, "_wandb": {"runtime": 12}}
        self.upserts, self.streamed, self.uploads, self.artifacts = [], [], {}, {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """A client that is killed leaves broken connections."""

    def operations(self):
        return [operation for operation, _, _ in self.requests]

    def bucket(self):
        project = {"id": "p", "name": RUN["project"], "entity": {"id": "e", "name": RUN["entity"]}}
        return {
            "id": "storage",
            "name": RUN["id"],
            "displayName": "old name",
            "project": project,
            "config": json.dumps(self.config),
            "summaryMetrics": json.dumps(self.summary),
            "wandbConfig": json.dumps({"t": {"1": [1]}}),
            "tags": ["old"],
            "notes": "old notes",
            "state": "failed",
            **dict.fromkeys(("description", "group", "jobType", "sweepName")),
            "historyLineCount": 8,
            "eventsLineCount": 0,
            "logLineCount": 0,
            "historyTail": json.dumps([json.dumps({"_step": 7, "_runtime": 12.5})]),
            "eventsTail": "[]",
        }

    def artifact(self, digest):
        project = {
            "id": "p",
            "internalId": "p",
            "name": RUN["project"],
            "entity": {"name": RUN["entity"]},
        }
        name = self.artifacts[digest]["artifactCollectionName"]
        return {
            **dict.fromkeys(("description", "metadata", "updatedAt", "commitHash", "historyStep")),
            **dict.fromkeys(("versionIndex", "ttlDurationSeconds", "size", "fileCount"), 0),
            "__typename": "Artifact",
            "id": digest,
            "digest": digest,
            "state": self.artifacts[digest]["state"],
            "artifactSequence": {
                "__typename": "ArtifactSequence",
                "name": name,
                "project": project,
            },
            "artifactType": {"name": "profiling"},
            "createdAt": "2020-01-01T00:00:00",
            "ttlIsInherited": False,
            "tags": [],
            "aliases": [],
        }

    def answer(self, operation, query, given):
        given = {**given, **given.get("input", {})}
        is_known = [given.get(key) for key in ("entity", "project", "name")] == list(RUN.values())
        if operation == "Run":
            return {"project": {"run": self.bucket() if is_known else None}}
        if operation == "ArtifactType":
            return {"project": {"artifact": None}}
        if operation == "ArtifactByID":
            return {"artifact": self.artifact(given["id"])}
        if operation == "RunResumeStatus":
            return {
                "model": {
                    "id": "p",
                    "name": RUN["project"],
                    "bucket": self.bucket() if is_known else None,
                }
            }
        if operation == "UpsertBucket":
            self.upserts.append(given)
            self.config = json.loads(given["config"]) if given.get("config") else self.config
            self.summary = (
                json.loads(given["summaryMetrics"]) if given.get("summaryMetrics") else self.summary
            )
            return {"upsertBucket": {"bucket": self.bucket(), "inserted": False}}
        if operation == "CreateArtifact":
            self.artifacts.setdefault(given["digest"], {**given, "state": "PENDING"})
            return {"createArtifact": {"artifact": self.artifact(given["digest"])}}
        if operation == "CreateArtifactManifest":
            file = {"id": "f", "uploadUrl": f"{self.url}/upload/.manifest", "uploadHeaders": []}
            return {"createArtifactManifest": {"artifactManifest": {"id": "m", "file": file}}}
        if operation == "CreateArtifactFiles":
            nodes = [
                {
                    "uploadUrl": f"{self.url}/upload/{file['name']}",
                    "uploadHeaders": [],
                    "artifact": {"id": file["artifactID"]},
                }
                for file in given["artifactFiles"]
            ]
            return {"createArtifactFiles": {"files": {"edges": [{"node": node} for node in nodes]}}}
        if operation == "CommitArtifact":
            self.artifacts[given["artifactID"]]["state"] = "COMMITTED"
            return {"commitArtifact": {"artifact": self.artifact(given["artifactID"])}}
        if operation == "InputFields":
            return {"TypeInfo": {"inputFields": []}}
        if "viewer" in query or "serverInfo" in query:
            return {
                "viewer": {
                    "id": "u",
                    "entity": "team",
                    "username": "u",
                    "flags": "{}",
                    "teams": {"edges": []},
                },
                "serverInfo": {"features": []},
            }
        return {}

    def stream(self, message):
        self.streamed.append(message)
        for line in message.get("files", {}).get("wandb-summary.json", {}).get("content", []):
            self.summary = json.loads(line)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        mock = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        operation = self.command if self.command == "PUT" else self.path.rsplit("/")[-1]
        if operation == "graphql":
            request = json.loads(body)
            operation = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]
        mock.requests.append((operation, self.headers, body))
        status, reply = next(iter(mock.faults.get(operation, ())), 200), {}
        if status != 200:
            pass
        elif operation == "PUT":
            mock.uploads[self.path.removeprefix("/upload/")] = body
        elif operation == "file_stream":
            mock.stream(json.loads(body))
        elif self.path.endswith("graphql"):
            reply = {
                "data": mock.answer(operation, request["query"], request.get("variables") or {})
            }
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST
