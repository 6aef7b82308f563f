"""`neuralchunk chunk` on large inputs, locally and on Ray."""

import gc
import gzip
import json
import ntpath
import os
import posixpath
import resource
import signal
import subprocess
import sys
import threading
import time
import weakref
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from pathlib import Path

import pytest
from spacy.tokens import DocBin

from spacy_neuralchunk.bulk import chunking, cluster, inputs
from tests.forking import ForkedPython, fork_python
from tests.toy import SAW, TEXTS, VOCAB, get_span_tuples

COMMAND = ["-m", "spacy_neuralchunk"]


def make_json_lines(n_records, padding=0):
    fields = (
        {"id": i, "text": f"{TEXTS[i % 6]} w{i}", "pad": "." * padding} for i in range(n_records)
    )
    return "".join(json.dumps(record) + "\n" for record in fields)


def wait_until(condition):
    deadline = time.monotonic() + 900  # prevents a failure from hanging the suite
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def list_descendants(process):
    psutil = pytest.importorskip("psutil")
    return psutil.Process(process.pid).children(recursive=True)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.jsonl").write_text(make_json_lines(300))
    return tmp_path / "in.jsonl"


def test_directories_and_compressed_files_are_read_in_order(cli, tmp_path):
    (tmp_path / "in/b").mkdir(parents=True)
    (tmp_path / "in/b/x.jsonl.gz").write_bytes(gzip.compress(b'{"text": "Second"}\r\n'))
    for name, text in {"a.txt": "First", "c.TXT": "Third", "d.png": "?", ".hidden": "?"}.items():
        (tmp_path / "in" / name).write_text(text)
    outcome = cli("chunk", tmp_path / "in", "-o", tmp_path / "out.jsonl.gz")
    lines = gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["First", "Second", "Third"]
    assert "left out 1 file(s)" in outcome.err and "d.png" in outcome.err
    cli("chunk", tmp_path / "in", "-o", tmp_path / "in/a.txt").assert_refused("named twice")

    (tmp_path / "cut.txt.gz").write_bytes(gzip.compress(b"Some text.\n" * 100)[:-12])
    cli("chunk", tmp_path / "cut.txt.gz", "--skip-bad").assert_refused("cut short")


def test_output_is_invariant_to_workers_and_reloading(cli, source, monkeypatch):
    expected = cli("chunk", source, "--format", "jsonl", "--clauses").out
    assert [json.loads(line)["id"] for line in expected.splitlines()] == list(range(300))
    monkeypatch.setattr(inputs, "_RECORDS_PER_BATCH", 40)
    monkeypatch.setattr(chunking, "_MAX_NEW_STRINGS", 120)
    for n_workers in "12":
        outcome = cli("chunk", source, "--format", "jsonl", "--clauses", "--workers", n_workers)
        assert outcome.out == expected


def test_vocab_size_is_bounded(monkeypatch):
    monkeypatch.setattr(chunking, "_MAX_NEW_STRINGS", 500)
    job = chunking.ChunkJob(None, False, "brackets")
    start = len(job.nlp.vocab.strings)
    for batch in range(4):
        job([chunking.InputRecord(" ".join(f"w{batch}x{i}" for i in range(400)))])
        assert len(job.nlp.vocab.strings) <= start + 500


def test_reloading_frees_old_pipeline_immediately(monkeypatch):
    monkeypatch.setattr(chunking, "_MAX_NEW_STRINGS", 10)
    job = chunking.ChunkJob(None, False, "brackets")
    old = weakref.ref(job.nlp.get_pipe("neural_chunker").checkpoint)
    gc.disable()
    try:
        for _ in range(2):
            job([chunking.InputRecord(" ".join(f"w{i}" for i in range(40)))])
        assert old() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("n_records", [0, 3, 300])
def test_spacy_output_contains_docs_and_fields(cli, tmp_path, english, monkeypatch, n_records):
    monkeypatch.setattr(inputs, "_RECORDS_PER_BATCH", 70)
    (tmp_path / "in.jsonl").write_text(make_json_lines(n_records))
    out = tmp_path / "out.spacy"
    assert cli("chunk", tmp_path / "in.jsonl", "--clauses", "-o", out, "--workers", "2")[0] == 0
    docs = list(DocBin(store_user_data=True).from_disk(out).get_docs(VOCAB))
    assert [doc.user_data["fields"] for doc in docs] == make_json_lines(n_records).splitlines()
    expected = english.pipe(
        json.loads(line)["text"] for line in make_json_lines(n_records).splitlines()
    )
    for doc, expected_doc in zip(docs, expected, strict=True):
        assert doc.text == expected_doc.text
        assert all(
            get_span_tuples(doc, key) == get_span_tuples(expected_doc, key)
            for key in expected_doc.spans
        )


def test_bad_records_raise_or_are_counted(chunk, tmp_path):
    good = b'{"text": "Tom saw a small dog."}\n'
    bad = [b"{oops\n", b'{"text": "caf\xe9"}\n', b'{"text": 1}\n', b"x" * 11_000_000 + b"\n"]
    (tmp_path / "a.jsonl").write_bytes(good + good.join(bad) + good)
    chunk(tmp_path / "a.jsonl").assert_refused("a.jsonl, line 2: not valid JSON")
    outcome = chunk(tmp_path / "a.jsonl", "--skip-bad")
    assert (outcome.status, outcome.out) == (0, SAW * 5)
    assert "Skipped 4 bad record(s)" in outcome.err
    assert all(f"a.jsonl, line {number}:" in outcome.err for number in (2, 4, 6, 8))

    (tmp_path / "a.txt").write_bytes(b"Half of\ncaf\xe9 and\nit.\n\nTom saw a small dog.")
    outcome = chunk(tmp_path / "a.txt", "--skip-bad")
    assert outcome.out == SAW and "Skipped 1 bad" in outcome.err


def test_unbounded_line_is_rejected_before_it_ends():
    with ForkedPython(*COMMAND, "chunk") as process:
        with pytest.raises(BrokenPipeError):
            for _ in range(20):
                process.stdin.write(b"x" * 1_000_000)
        assert "line 1: the record is over the limit" in process.communicate().stderr


def test_closed_pipe_exits_without_error(tmp_path):
    (tmp_path / "in.jsonl").write_text(make_json_lines(6000))
    command = [sys.executable, *COMMAND, "chunk", tmp_path / "in.jsonl", "--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().count(b"house")
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


@pytest.mark.parametrize("scenario", ["terminated", "killed", "worker"])
def test_killed_run_preserves_existing_output(tmp_path, scenario):
    out = tmp_path / "out.jsonl"
    out.write_text("earlier")
    command = [*COMMAND, "chunk", "--input", "jsonl", "--workers", "2", "-o", out]
    with ForkedPython(*command) as process:
        process.stdin.write(make_json_lines(1500, padding=1000).encode())
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob(".*/new")))
        workers = list_descendants(process)
        if scenario == "worker":
            workers[-1].kill()
        else:
            os.kill(process.pid, signal.SIGTERM if scenario == "terminated" else signal.SIGKILL)
        result = process.communicate(make_json_lines(3000).encode())
    assert result.returncode and "Traceback" not in result.stderr
    assert ("A worker process was killed" in result.stderr) == (scenario == "worker")
    assert out.read_text() == "earlier"
    assert [p for p in tmp_path.glob(".*" if scenario != "killed" else "[!.]*") if p != out] == []
    wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))


def test_full_disk_preserves_existing_output(cli, source, tmp_path):
    out = tmp_path / "out.jsonl"
    out.write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        outcome = cli("chunk", source, "-o", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    outcome.assert_refused("File too large")
    assert out.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_invalid_gpu_options_are_rejected(cli, source, tmp_path):
    (tmp_path / "a.chunks").write_text("[NP It] [VP fell]")
    cli("chunk", source, "--gpu-id", "99").assert_refused("no GPU can be used")
    cli("evaluate", tmp_path / "a.chunks", "--gpu-id", "99").assert_refused("no GPU can be used")
    cli("chunk", source, "--gpu-id", "0", "--workers", "2").assert_refused("is for the CPU")


@pytest.fixture
def ray_environment():
    """An environment that proxies HTTP to a local server, which asserts that it gets none."""
    pytest.importorskip("ray.data")
    requests = []

    class RecordingHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_POST = do_CONNECT = do_GET

    with HTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        proxy = f"http://127.0.0.1:{server.server_port}"
        environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        yield environment | {
            "http_proxy": proxy,
            "https_proxy": proxy,
            "no_proxy": "127.0.0.1,localhost",
            "RAY_worker_niceness": "0",  # at the default of 15, other tests starve the workers
        }
        server.shutdown()
    assert requests == []


def test_private_ray_uses_temporary_home_on_all_platforms(monkeypatch):
    ray = pytest.importorskip("ray")
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    homes, before = [], dict(os.environ)

    def record_homes(*_, **__):
        for paths in (ntpath, posixpath):
            homes.append([path.name for path in Path(paths.expanduser("~")).iterdir()])

    monkeypatch.setattr(ray, "init", record_homes)
    with cluster.connect_to_ray(None):
        assert homes == [["ray_bootstrap_config.yaml"]] * 2
    assert os.environ == before


def test_ray_writes_each_record_once_after_worker_failure(cli, tmp_path, ray_environment):
    source, pipe, out = tmp_path / "in.jsonl", tmp_path / "pipe.jsonl", tmp_path / "out"
    source.write_text(make_json_lines(6000, padding=4000) + "{oops\n")
    os.mkfifo(pipe)
    is_killed = threading.Event()

    def feed_pipe():
        """Withhold the end of the input, so that the job cannot finish before the kill."""
        with pipe.open("wb") as file, source.open("rb") as lines:
            file.writelines(islice(lines, 4000))
            is_killed.wait()
            file.writelines(lines)

    threading.Thread(target=feed_pipe, daemon=True).start()
    command = [*COMMAND, "chunk-ray", pipe, "-o", out, "--workers", "2", "--skip-bad"]
    with ForkedPython(*command, env=ray_environment) as process:
        try:
            wait_until(lambda: not process.is_alive() or list(tmp_path.glob(".out.*/new/*")))
            processes = list_descendants(process)
            addresses = {
                c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"
            }
            next(p for p in processes if "_Worker" in " ".join(p.cmdline())).kill()
            assert not out.exists()
        finally:
            is_killed.set()
        result = process.communicate()
    assert result.returncode == 0, result.stderr
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "line 6001: not valid JSON" in result.stderr and "Skipped 1 bad record" in result.stderr
    parts = [path.read_text("utf-8") for path in sorted(out.iterdir())]
    assert len(parts) > 4
    assert "".join(parts) == cli("chunk", source, "--format", "jsonl", "--skip-bad").out


def test_ray_reads_and_writes_parquet(tmp_path, english, ray_environment):
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table({"id": pa.array(range(7), pa.int8()), "body": [*TEXTS, None]})
    pq.write_table(table, tmp_path / "in.parquet")
    command = [*COMMAND, "chunk-ray", tmp_path / "in.parquet", "--workers", "1"]
    command += ["--text-field", "body", "-o", tmp_path / "out"]
    failure = fork_python(*command, env=ray_environment, check=False)
    assert "in.parquet, row 7: 'body' is not text" in failure.stderr
    assert "Traceback" not in failure.stderr and not Path(tmp_path, "out").exists()

    fork_python(*command, "--skip-bad", env=ray_environment)
    result = pq.read_table(tmp_path / "out")
    assert result.select(["id", "body"]).equals(table[:6])
    assert [[span["text"] for span in spans] for spans in result["chunks"].to_pylist()] == [
        [span.text for span in doc.spans["chunks"]] for doc in english.pipe(TEXTS)
    ]
