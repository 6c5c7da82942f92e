"""Datasets behind a real nginx on loopback."""

import os
import shutil
import socket
import tarfile

import numpy as np
import pytest

import recordsmith
from recordsmith import storage
from tests.support import frame, make_tree, noise, put, raw_example, records, rules, run, snapshot
from tests.workers.processes import started, wait_for

# aiohttp, left to itself, would turn the escapes into the plain characters.
SIGNED = "?expires=1%3A2&path=a/b%2Fc&signature=hunter2%7E%2b%3D"
CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log access.log;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    default_type application/octet-stream;
    server {
        listen 127.0.0.1:PORT;
        location /plain/ { alias www/; }
        location /listing/ { alias www/; autoindex on; }
        location /gzip/ { alias www/; gzip on; gzip_types *; }
        location /sizeless/ { alias www/; ssi on; ssi_types *; }
        location /secretive/ { alias www/; error_page 404 = @refusal; }
        location /application/ { alias www/; error_page 404 = @page; }
        location /signed/ { alias www/; if ($args != "QUERY") { return 403; } }
        location ~ ^/single/(.*)$ { alias www/$1; if ($arg_for != $1) { return 403; } }
        location ~ ^/moved/(.*)$ { return 302 /signed/$1?QUERY; }
        location = /download { alias www/$arg_id; }
        location @refusal { return 403; }
        location @page { default_type text/html; return 200 "<html>Welcome</html>"; }
    }
}
"""
SERVERS = ["plain", "listing", "gzip", "sizeless", "secretive", "application", "signed", "moved"]
ODD = "é 100% #1.tfrecords"


def theirs(first):
    return frame(*(raw_example(noise(n), n % 2) for n in range(first, first + 4)))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("nginx")
    make_tree(home / "images", {"train/cat": 4, "train/dog": 4, "test/cat": 1, "test/dog": 1})
    for output in ("data/out.tfrecords", "broken/out.tfrecords", "folder/", f"odd/{ODD}"):
        recordsmith.pack(home / "images", f"{home}/www/{output}", shards=2, dali_index=True)
    (home / "www/broken/out-train.tfrecords-00001-of-00002").unlink()
    put(home / "www/broken/out.index/out-train.tfrecords-00000-of-00002.idx", b"0 1\n")
    for number in range(3):
        put(home / f"www/theirs/part-0{number}-of-04", theirs(4 * number))
    put(home / "www/theirs/labels.txt", b"no\nyes\n")
    return home


@pytest.fixture(scope="module")
def site(home):
    pytest.importorskip("aiohttp")
    program = shutil.which("nginx", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if not program:
        pytest.skip("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    text = CONFIGURATION.replace("PORT", str(port)).replace("QUERY", SIGNED[1:])
    put(home / "nginx.conf", text.replace("www/", f"{home}/www/").encode())
    with started([program, "-p", home, "-c", "nginx.conf", "-e", "stderr"], None) as process:
        wait_for(lambda: (home / "nginx.pid").exists() or process.poll() is not None)
        assert process.poll() is None
        yield f"http://127.0.0.1:{port}"


def url_of(site, server, name):
    return f"{site}/{server}/{name}{SIGNED if server == 'signed' else ''}"


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("data/out.manifest.json", 10),
        ("data/out.tfrecords", 10),
        ("data/out-train.tfrecords-00001-of-00002", 4),
        ("folder/", 10),
        ("odd/%C3%A9%20100%25%20%231.tfrecords", 10),
    ],
)
def test_ways_to_name_a_dataset(site, server, name, count):
    if server == "moved" and name.startswith("odd"):
        name = "data/out"  # nginx itself unescapes the name as it redirects.
    outcome = run("verify", url_of(site, server, name), "--json", "--strict")
    assert not outcome.err
    report = outcome.json
    assert (report["ok"], report["records"]) == (True, count)
    assert [row["name"] for row in report["classes"]] == ["cat", "dog"]


@pytest.mark.parametrize("server", ["plain", "listing", "signed"])
def test_faults_are_those_of_the_local_folder(site, home, server):
    there = recordsmith.verify(url_of(site, server, "broken/out.tfrecords"))
    assert rules(there, "error") == rules(recordsmith.verify(home / "www/broken"), "error")
    assert len(rules(there, "error")) == 2


@pytest.mark.parametrize("server", ["plain", "listing"])
@pytest.mark.parametrize("name", ["data", "data/", "data/*", "data/out-train*"])
def test_a_folder_or_a_glob_is_refused_with_advice(site, server, name):
    url = f"{site}/{server}/{name}"
    outcome = run("verify", url)
    assert outcome.code == 2 and "Give the URL of a file: a manifest" in outcome.err
    assert run("pack", url, "out.tfrecords").code == 2


def test_no_folder_is_asked_for(site, home):
    before = len((home / "access.log").read_text())
    assert run("verify", f"{site}/listing/data/out.tfrecords").code == 0
    asked = [line.split()[6] for line in (home / "access.log").read_text()[before:].splitlines()]
    assert asked and not any((home / "www" / path[9:]).is_dir() for path in asked)


def test_a_host_is_a_folder_and_has_no_neighbours(site):
    assert storage.split(site) == (site, "")
    assert storage.split(f"{site}/a/b?c=d/e") == (f"{site}/a", "b?c=d/e")
    assert storage.join(f"{site}/a?c=d/e", "b") == f"{site}/a/b?c=d/e"


@pytest.mark.parametrize("server", ["plain", "listing", "sizeless", "application", "signed"])
def test_shards_without_a_manifest(site, server):
    urls = [url_of(site, server, f"theirs/part-0{number}-of-04") for number in range(2)]
    report = run("verify", urls[0], "--json").json
    assert (report["ok"], report["records"]) == (True, 4)
    assert [row["name"] for row in report["classes"]] == ["no", "yes"]
    if server != "application":
        (finding,) = [f for f in recordsmith.verify(urls).findings if f.severity == "error"]
        assert finding.rule == "missing-shard" and "part-03-of-04" in finding.file


def test_files_with_a_signature_each(site):
    names = [f"theirs/part-0{number}-of-04" for number in range(2)]
    for form in ("{0}/single/{1}?for={1}", "{0}/download?id={1}"):
        report = recordsmith.verify([form.format(site, name) for name in names])
        assert (report.ok, report.records) == (True, 8)


def test_a_signed_manifest_needs_its_shards_signed_too(site, home):
    names = [f"data/{path.name}" for path in sorted((home / "www/data").glob("out*[n0-9s]"))]
    urls = [f"{site}/single/{name}?for={name}" for name in names]
    assert run("verify", urls[-1]).code == 3
    report = run("verify", *urls, "--json").json
    assert (report["ok"], report["records"]) == (True, 10)


def test_no_report_shows_the_signature(site):
    url = url_of(site, "signed", "broken/out.tfrecords")
    outcomes = [
        run("verify", url, "--html", "r.html", "--junit", "r.xml", "--markdown", "r.md"),
        run("verify", url, "--json"),
        run("inspect", url),
        run("inspect", url, "--json"),
        run("repair", url, "mended/"),
    ]
    assert [outcome.code for outcome in outcomes] == [1, 1, 0, 0, 0]
    assert "hunter2" not in str(outcomes)
    assert not [name for name, content in snapshot(".").items() if b"hunter2" in content]


def test_a_signed_archive(site, home):
    with tarfile.open(home / "www/images.tar", "w") as archive:
        archive.add(home / "images", "images")
    run("pack", home / "www/images.tar", "local/out.tfrecords")
    for server in ("signed", "moved", "gzip"):
        assert run("pack", url_of(site, server, "images.tar"), f"{server}/out.tfrecords").code == 0
        assert snapshot(server) == snapshot("local")


def test_a_read_is_one_request(site, home):
    before = (home / "access.log").read_text().count("\n")
    assert storage.read(f"{site}/gzip/theirs/part-00-of-04", 30, 200) == theirs(0)[30:230]
    wait_for(lambda: (home / "access.log").read_text().count("\n") == before + 1)


def test_a_server_that_tells_no_size_and_sends_no_ranges(site, home):
    url, size = f"{site}/sizeless/large", 9 << 20
    put(home / "www/large", bytes(size))
    assert storage.info(url).size == size
    assert storage.read(f"{site}/sizeless/theirs/part-00-of-04", 30, 200) == theirs(0)[30:230]
    with pytest.raises(recordsmith.RecordsmithError, match="cannot send part"):
        storage.read(url, 30, 200)


def test_dataset(site, home):
    data = recordsmith.Dataset(url_of(site, "signed", "data/out.tfrecords"))
    assert np.array_equal(data[5][0], records("out-train*", home / "www/data")[5]["image"])


def test_nothing_is_packed_to_a_web_server(site, tree):
    outcome = run("pack", "images", f"{site}/plain/new.tfrecords")
    assert outcome.code == 2 and "cannot be written to a web server" in outcome.err
