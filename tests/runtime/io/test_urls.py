"""URLs, against an S3 mock and a web server that these tests start on loopback."""

import gzip
import io
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import fsspec
import pyarrow.parquet as pq
import pytest
import s3fs
from moto.server import ThreadedMotoServer

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.io import urls

LINES = Job.lines()
SIGNED = "/a%2Fb%20c.gz?signature=hunter2%2F%2B%3D"


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        region = {"region_name": "us-east-1"}
        options = {"endpoint_url": endpoint, "key": "k", "secret": "s", "client_kwargs": region}
        patch.setitem(fsspec.config.conf, "s3", options)
        keys = {"aws_access_key_id": "k", "aws_secret_access_key": "s"}
        yield boto3.client("s3", endpoint_url=endpoint, **keys, **region)
    server.stop()


@pytest.fixture
def bucket(s3):
    s3.create_bucket(Bucket=(name := uuid.uuid4().hex))
    return name


def keys_in(s3, bucket):
    return [found["Key"] for found in s3.list_objects_v2(Bucket=bucket).get("Contents", [])]


@pytest.mark.parametrize("path", ["in", "in/", "in/*", "in/**", "i*"])
def test_each_run_lists_afresh_and_skips_folder_markers(s3, bucket, path):
    for key in ("in/", "in/d/", "in/e", "in/d_$folder$", "in/_logs/x", "in/a", "in/d/b", "in/e/c"):
        s3.put_object(Bucket=bucket, Key=key, Body=b"" if key[-1] in "/e" else key.encode())
    job = Job.files().values()
    assert job.collect(f"s3://{bucket}/{path}") == ["in/a", "in/d/b", "in/e/c"]
    s3.put_object(Bucket=bucket, Key="in/z", Body=b"new")
    assert job.collect(f"s3://{bucket}/{path}") == ["in/a", "in/d/b", "in/e/c", "new"]


def test_a_folder_is_written_with_its_marker_last(s3, bucket, monkeypatch):
    url, system, sent = f"s3://{bucket}/out", fsspec.filesystem("s3"), []
    move = system.mv
    monkeypatch.setattr(system, "mv", lambda a, b: (sent.append(b), move(a, b)))
    LINES.run(["a", "b"], url, reducers=2)
    assert sent[-1] == f"{bucket}/out/_SUCCESS" and LINES.collect(url) == ["a", "b"]
    with pytest.raises(ExprserError, match="output-exists"):
        LINES.run(["c"], url)
    with pytest.raises(ExprserError, match="output-is-input"):
        LINES.run(url, url, overwrite=True)
    with pytest.raises(ExprserError, match="bad-record"):
        LINES.map(int).run(["c"], url, overwrite=True)
    assert LINES.collect(url) == ["a", "b"]
    LINES.run(["c"], url, overwrite=True, compression="gzip")
    assert LINES.collect(url) == ["c"]
    s3.put_object(Bucket=bucket, Key="out/notes.txt", Body=b"mine")
    with pytest.raises(ExprserError, match=r"notes\.txt"):
        LINES.run(["d"], url, overwrite=True)


def test_a_failed_upload_leaves_the_earlier_output(s3, bucket, monkeypatch):
    url, system = f"s3://{bucket}/out", fsspec.filesystem("s3")
    LINES.run(["a"], url)
    before, put = keys_in(s3, bucket), system.put_file
    assert before == ["out/_SUCCESS", "out/_manifest", "out/part-00000.tsv"]

    def put_all_but_one(local, path):
        if path.endswith("part-00001.tsv"):
            raise ConnectionResetError
        put(local, path)

    monkeypatch.setattr(system, "put_file", put_all_but_one)
    with pytest.raises(ExprserError, match="url-error"):
        LINES.run(["b", "c"], url, reducers=2, overwrite=True)
    assert keys_in(s3, bucket) == before and LINES.collect(url) == ["a"]


def test_one_file_is_written_and_read_back(s3, bucket):
    Job.records().run([{"n": 1}], url := f"s3://{bucket}/a/r.parquet")
    assert keys_in(s3, bucket) == ["a/r.parquet"]
    data = s3.get_object(Bucket=bucket, Key="a/r.parquet")["Body"].read()
    assert pq.read_table(io.BytesIO(data)).to_pylist() == Job.parquet().collect(url) == [{"n": 1}]


def test_a_mistyped_bucket_is_not_made(s3):
    with pytest.raises(ExprserError, match="url-error"):
        LINES.run(["a"], "s3://absent/out")
    assert "absent" not in [found["Name"] for found in s3.list_buckets()["Buckets"]]


@pytest.fixture(scope="module")
def web():
    released = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/moved.gz":
                self.send_response(302)
                self.send_header("Location", SIGNED)
                self.send_header("Content-Length", "0")
                return self.end_headers()
            if self.path.startswith("/labelled"):
                body = gzip.compress(b"a\n")
                self.send_response(200)
                self.send_header("Content-Encoding", "gzip")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                return self.wfile.write(body)
            body = gzip.compress(b"a\nb\n") if self.path == SIGNED else b"a\n"
            short = self.path in ("/silent", "/cut")
            self.send_response(200 if short or self.path == SIGNED else int(self.path[1:4]))
            self.send_header("Content-Length", str(len(body) + short))
            self.end_headers()
            self.wfile.write(body)
            if self.path == "/silent":
                released.wait()
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        released.set()
        server.shutdown()


@pytest.mark.parametrize("path", [SIGNED, SIGNED.replace("%20", " "), "/moved.gz"])
def test_a_signed_url_goes_out_as_it_was_signed(web, path):
    assert LINES.collect(web + path) == ["a", "b"]


@pytest.mark.parametrize("status", ["403 Forbidden", "404 Not Found", "500 Internal"])
def test_a_refusal_is_told_by_its_status_and_without_the_signature(web, status):
    with pytest.raises(ExprserError, match=status) as caught:
        LINES.collect(f"{web}/{status[:3]}?signature=hunter2")
    assert "hunter2" not in str(caught.value)


def test_only_silence_times_out(web, monkeypatch):
    assert urls.file_system(web)[0].kwargs["timeout"].total is None
    monkeypatch.setattr(urls, "SILENCE_SECONDS", 0.2)
    with pytest.raises(ExprserError, match="stopped answering"):
        LINES.collect(f"{web}/silent")


def test_a_transfer_that_is_cut_short_is_an_error(web):
    with pytest.raises(ExprserError, match="url-error"):
        LINES.collect(f"{web}/cut")


@pytest.mark.parametrize("pinned", [True, False])
@pytest.mark.parametrize("lines", [0, 60_000, 120_000])
def test_an_object_that_is_replaced_midway_is_an_error(s3, bucket, monkeypatch, pinned, lines):
    """s3fs asks for the version that it opened. Without that, it behaves as other back ends do."""
    monkeypatch.setitem(fsspec.config.conf["s3"], "default_block_size", 1 << 20)
    if not pinned:
        fetch = s3fs.core._fetch_range
        monkeypatch.setattr(s3fs.core, "_fetch_range", lambda *args, **pin: fetch(*args))
    s3.put_object(Bucket=bucket, Key="a", Body=(b"1" * 99 + b"\n") * 120_000)
    assert LINES.count().collect(f"s3://{bucket}/a", workers=1) == [120_000]

    results = LINES.stream(f"s3://{bucket}/a", workers=1)
    next(results)
    s3.put_object(Bucket=bucket, Key="a", Body=(b"2" * 99 + b"\n") * lines)
    with pytest.raises(ExprserError, match="input-changed"):
        list(results)


@pytest.mark.parametrize("path", ["/labelled.txt", "/labelled.txt.gz"])
def test_gzip_that_the_server_declares_is_decompressed_once(web, path):
    assert LINES.collect(web + path) == ["a"]


@pytest.mark.parametrize("url", ["memory://bucket/out[1]", "memory://bucket/*.csv"])
def test_an_output_url_that_looks_like_a_glob_is_refused(url):
    with pytest.raises(ExprserError, match="bad-output-path"):
        LINES.run(["a"], url)
