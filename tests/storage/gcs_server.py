"""As much of Google Cloud Storage's JSON API as gcsfs uses, for a Storage Object Admin.

That role may do anything with a bucket's objects, and may not look at the bucket itself.
"""

import base64
import hashlib
import itertools
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

BUCKET = "photos"
CHUNK = 256 << 10


class CloudStorage(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Answering)
        self.objects, self.uploads, self.requests = {}, {}, []
        self.refusal = lambda method, path: None
        """Gives None, or the status with which to refuse."""
        self.numbers = itertools.count(1)


def error(status, message):
    return status, {"error": {"code": status, "message": message}}


class _Answering(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        url = urlsplit(self.path)
        self.query, self.extra_headers = dict(parse_qsl(url.query)), {}
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, url.path))
        status, body = self.route(url.path)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in (self.extra_headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = answer

    def route(self, path):
        if status := self.server.refusal(self.command, path):
            return error(status, "the caller does not have access")
        service, bucket, rest = re.fullmatch(r"/(\w+/)?storage/v1/b/([^/]+)/?(.*)", path).groups()
        if bucket != BUCKET:
            return error(404, "The specified bucket does not exist.")
        if not rest:
            return error(403, "the caller does not have storage.buckets.get access")
        if service == "upload/":
            return self.upload()
        if rest == "o":
            return self.listing()
        return self.on_object(service, *map(unquote, rest.split("/")[1:]))

    def on_object(self, service, name, *rewrite):
        if name not in self.server.objects:
            return error(404, "No such object")
        if rewrite:
            return 200, {
                "done": True,
                "resource": self.keep(rewrite[-1], self.server.objects[name])[1],
            }
        if self.command == "DELETE":
            del self.server.objects[name]
            return 204, b""
        content = self.server.objects[name]
        return self.download(content) if service else (200, resource(name, content))

    def download(self, content):
        if "Range" not in self.headers:
            return 200, content
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        if int(first) >= len(content):
            return error(416, "The requested range cannot be satisfied.")
        return 206, content[int(first) : int(last or len(content)) + 1]

    def listing(self):
        prefix, items, folders = self.query.get("prefix", ""), [], set()
        for name, content in sorted(self.server.objects.copy().items()):
            if name.startswith(prefix):
                first, slash, _ = name[len(prefix) :].partition("/")
                if slash and "delimiter" in self.query:
                    folders.add(f"{prefix}{first}/")
                else:
                    items.append(resource(name, content))
        return 200, {"kind": "storage#objects", "items": items, "prefixes": sorted(folders)}

    def upload(self):
        if "upload_id" in self.query:
            return self.go_on(self.query["upload_id"])
        if self.query["uploadType"] == "resumable":
            number = str(next(self.server.numbers))
            self.server.uploads[number] = json.loads(self.body)["name"], bytearray()
            address = f"http://{self.headers['Host']}/upload/storage/v1/b/{BUCKET}/o"
            self.extra_headers["Location"] = f"{address}?upload_id={number}"
            return 200, b""
        boundary = re.search('boundary="(.*)"', self.headers["Content-Type"])[1].encode()
        about, content = (
            part.partition(b"\n\n")[2][:-1] for part in self.body.split(b"--" + boundary)[1:3]
        )
        return self.keep(json.loads(about)["name"], content)

    def go_on(self, number):
        if self.command == "DELETE":
            del self.server.uploads[number]
            return 499, b""
        name, content = self.server.uploads[number]
        first, total = re.fullmatch(
            r"bytes (\d+|\*).*/(.+)", self.headers["Content-Range"]
        ).groups()
        if first not in ("*", str(len(content))) or (total == "*" and len(self.body) % CHUNK):
            return error(400, "a chunk is out of place, or no multiple of 256 KiB")
        content += self.body
        if total == "*":
            self.extra_headers["Range"] = f"bytes=0-{len(content) - 1}"
            return 308, b""
        if int(total) != len(content):
            return error(400, "the size is not that of the chunks")
        del self.server.uploads[number]
        return self.keep(name, bytes(content))

    def keep(self, name, content):
        if self.query.get("ifGenerationMatch") == "0" and name in self.server.objects:
            return error(412, "Precondition Failed")
        self.server.objects[name] = content
        return 200, resource(name, content)


def resource(name, content):
    digest = base64.b64encode(hashlib.md5(content).digest()).decode()
    return {"bucket": BUCKET, "name": name, "size": str(len(content)), "md5Hash": digest}
