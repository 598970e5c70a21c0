"""Enough of the Hub's HTTP interface for the real client to push, and to load by id."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml


class Hub(ThreadingHTTPServer):
    def __init__(self, listening):
        super().__init__(listening.getsockname(), Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.url = listening, f"http://127.0.0.1:{listening.getsockname()[1]}"
        self.repos, self.blobs, self.failing = {}, {}, False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()

    def create(self, name, private, files=None):
        return self.repos.setdefault(name, {"private": private, "files": files or {}, "commits": []})


def revision(repo):
    return hashlib.sha1(repr(sorted(repo["files"].items())).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked.get('organization') or 'tester'}/{asked['name']}"
            hub.create(name, bool(asked.get("private")) or asked.get("visibility") == "private")
            return self.reply({"url": f"{hub.url}/{name}"})
        if path == "/api/validate-yaml":
            yaml.safe_load(json.loads(body)["content"].split("---")[1])
            return self.reply({"errors": [], "warnings": []})
        if path.startswith("/blobs/"):
            hub.blobs[path.removeprefix("/blobs/")] = body
            return self.reply({})
        found = re.fullmatch(
            r"(?:/api)?(?:/models|/datasets)?/([^/]+/[^/]+?)(?:\.git)?(?:/([\w-]+)(?:/([^/]+)(?:/(.*))?)?)?", path
        )
        if not found or found[1] not in hub.repos:
            return self.reply({"error": "not found"}, 404, X_Error_Code="RepoNotFound")
        return self.repository(found[1], found[2], found[4] or "", body)

    def repository(self, name, action, file, body):
        hub = self.server
        repo = hub.repos[name]
        files, sha = repo["files"], revision(repo)
        listing = [
            {"type": "file", "path": f, "size": len(c), "oid": hashlib.sha1(c).hexdigest()} for f, c in files.items()
        ]
        if action in (None, "revision"):
            return self.reply(
                {"id": name, "sha": sha, "private": repo["private"], "siblings": [{"rfilename": f} for f in files]}
            )
        if action == "settings":
            asked = json.loads(body)
            repo["private"] = bool(asked.get("private")) or asked.get("visibility") == "private"
            return self.reply({})
        if action == "tree" and not file:
            return self.reply(listing)
        if action == "paths-info":
            return self.reply([entry for entry in listing if entry["path"] in unquote(body.decode())])
        if action == "resolve" and file in files:
            return self.reply(files[file], ETag=f'"{hashlib.sha1(files[file]).hexdigest()}"', X_Repo_Commit=sha)
        if action == "preupload":
            modes = {
                f["path"]: "lfs" if f["path"].endswith(".safetensors") else "regular" for f in json.loads(body)["files"]
            }
            return self.reply(
                {"files": [{"path": f, "uploadMode": mode, "shouldIgnore": False} for f, mode in modes.items()]}
            )
        if action == "info":
            objects = [
                o | {"actions": {"upload": {"href": f"{hub.url}/blobs/{o['oid']}"}}}
                for o in json.loads(body)["objects"]
            ]
            return self.reply({"transfer": "basic", "objects": objects})
        if action == "commit" and hub.failing:
            return self.reply({"error": "quota exceeded"}, 403)
        if action == "commit":
            entries = [json.loads(line)["value"] for line in body.splitlines()][1:]
            repo["commits"].append(
                {e["path"]: hub.blobs[e["oid"]] if "oid" in e else base64.b64decode(e["content"]) for e in entries}
            )
            files.update(repo["commits"][-1])
            return self.reply({"commitUrl": f"{hub.url}/{name}/commit/{revision(repo)}", "commitOid": revision(repo)})
        return self.reply({"error": "not found"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)

    do_GET = do_HEAD = do_POST = do_PUT = answer
