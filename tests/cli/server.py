"""Serves the folder argv[1] on 127.0.0.1, and prints its port.

As on Hugging Face, a .safetensors file is a redirect that carries its SHA-256, and a download can
start part of the way in. Files with these names in the folder change what happens:

    stall       a download waits after five bytes, and makes the file "stalled"
    hang-up     a download ends after five bytes
    no-ranges   every download starts at the first byte
    garble      weights arrive as zeros

The first two apply only to weights if they hold the word "weights".
"""

import hashlib
import http.server
import os
import sys
import time
from pathlib import Path


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status: int, headers: dict[str, object]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_HEAD(self) -> bytes:
        path = Path(self.path.removeprefix("/store").lstrip("/"))
        if not path.is_file():
            self.answer(404, {"Content-Length": 0})
            return b""
        data = path.read_bytes()
        if self.path == f"/{path}" and path.suffix == ".safetensors":
            checksum = f'"{hashlib.sha256(data).hexdigest()}"'
            self.answer(302, {"Location": f"/store/{path}", "X-Linked-ETag": checksum})
            return b""
        wanted = "" if Path("no-ranges").exists() else self.headers.get("Range", "")
        start = int(wanted.removeprefix("bytes=").removesuffix("-") or 0)
        headers: dict[str, object] = {"Content-Length": len(data) - start}
        if path.suffix == ".safetensors":
            headers["ETag"] = f'"{"0" * 64}"'  # the store's own, which is no checksum
            data = bytes(len(data)) if Path("garble").exists() else data
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        self.answer(206 if start else 200, headers)
        return data[start:]

    def is_set(self, switch: str) -> bool:
        try:
            return "weights" not in Path(switch).read_text() or self.path.startswith("/store")
        except FileNotFoundError:
            return False

    def do_GET(self) -> None:
        data = self.do_HEAD()
        self.wfile.write(data[:5])
        while self.is_set("stall"):
            Path("stalled").touch()
            time.sleep(0.02)
        if not self.is_set("hang-up"):
            self.wfile.write(data[5:])


os.chdir(sys.argv[1])
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
