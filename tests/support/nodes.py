"""What tests give to a cluster's nodes: packed environments, and input that fails."""

import os
import shutil
import sysconfig
import threading
import venv
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import exprser
import exprser_runtime


def packed_environment(folder, version):
    """A tar file of a virtual environment that holds exprser under this version number, if any.

    To keep it small, it borrows the other packages from the tests' own environment.
    """
    home = folder / f"env-{version}"
    venv.create(home, symlinks=True)
    [packages] = home.glob("lib/*/site-packages")
    (borrowed := folder / f"borrowed-{version}").mkdir()
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "exprser" not in path.name:
            (borrowed / path.name).symlink_to(path)
    (packages / "borrowed.pth").write_text(str(borrowed))
    if version:
        for package in exprser, exprser_runtime:
            shutil.copytree(os.path.dirname(package.__file__), packages / package.__name__)
        (info := packages / f"exprser-{version}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: exprser\nVersion: {version}\n")
    return shutil.make_archive(home, "gztar", home)


@contextmanager
def flaky_url(name, body):
    """A URL on loopback whose first download fails, and the statuses that downloads have had."""
    statuses = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self, status=200):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            statuses.append(200 if statuses else 503)
            self.do_HEAD(statuses[-1])
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{name}", statuses
        finally:
            server.shutdown()


def with_damage_late(folder):
    """A folder of two numbers, and then an archive that fails as soon as it is opened."""
    (folder := folder / "in").mkdir()
    (folder / "1.txt").write_text("1\n2\n")
    (folder / "2.zip").write_text("not an archive")
    return folder
