"""Every command and loader against an S3 server, over HTTP."""

import io
import os
import tarfile
import threading
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from recordsmith import storage
from recordsmith.errors import MachineError
from tests.storage.conftest import KEYS
from tests.storage.servers import MOTO_PAGE
from tests.support import cifar_bytes, image_bytes, noise, put, records, run, snapshot
from tests.workers.processes import IN_ORDER, Gate, make_many, started_pack, wait_for

LOCAL = "local/out.tfrecords"
TROUBLE = 500, "InternalError", "please try again"


def upload(bucket, folder):
    files = snapshot(folder)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(bucket.put, (f"{folder}/{name}" for name in files), files.values()))
    return f"{bucket.url}/{folder}"


@pytest.fixture
def output(bucket):
    return f"{bucket.url}/data/out.tfrecords"


@pytest.fixture
def dataset(bucket, output, tree):
    """Packed here and copied, as a dataset may be."""
    recordsmith.pack("images", "data/out.tfrecords", shards=3)
    upload(bucket, "data")
    return output


def test_records_in_a_store_are_a_source(bucket, dataset):
    recordsmith.pack(dataset, f"{bucket.url}/new/", shards=2, like=dataset)
    recordsmith.pack("data", "local/", shards=2, like="data")
    assert bucket.snapshot("new") == snapshot("local")


class TestOutput:
    def test_pack_rerun_and_overwrite(self, bucket, output, tree):
        for options in (("--shards", 3, "--dali-index"), ("--shards", 2, "--overwrite")):
            assert run("pack", "images", output, *options).code == 0
            run("pack", "images", LOCAL, *options)
            assert bucket.snapshot("data") == snapshot("local")
            assert run("verify", output).code == 0
        assert run("pack", "images", output, "--shards", 2, "--json").json["status"] == "unchanged"
        assert run("pack", "images", output, "--shards", 4).code == 1

    def test_a_killed_pack_holds_the_lock_no_longer_and_is_resumed(self, bucket, output):
        arguments, gate = (make_many("images"), output, *IN_ORDER), Gate(".")
        gate.close()
        with started_pack(gate, *arguments, "--workers", 2):
            gate.waiting_process()
            wait_for(lambda: sum(key.endswith(".receipt") for key in bucket.names()) == 3)
        assert run("verify", output).code == 1
        assert run("pack", *arguments, "--workers", 1, "--json").json["resumed_shards"] == 3
        run("pack", "images", LOCAL, *IN_ORDER, "--workers", 1)
        assert bucket.snapshot("data") == snapshot("local")

    def test_a_second_pack_is_refused(self, output, tree):
        refusals = []

        def second_pack(done, total):
            if not done:
                refusals.append(run("pack", "images", output))

        recordsmith.pack("images", output, progress=second_pack)
        assert refusals[0].code == 1 and "another run is already writing" in refusals[0].err

    def test_a_store_without_conditional_writes(self, bucket, relay, output, tree):
        relay.unknown_headers = ["If-None-Match"]
        self.test_a_second_pack_is_refused(output, tree)
        run("pack", "images", LOCAL)
        assert bucket.snapshot("data") == snapshot("local")

    def test_a_bucket_is_never_made(self, bucket, tree):
        outcome = run("pack", "images", f"{bucket.url}-not/out.tfrecords")
        assert outcome.code == 2 and f"{bucket.url}-not does not exist" in outcome.err
        assert run("verify", f"{bucket.url}-not/out.tfrecords").code == 2

    def test_a_whole_bucket_is_a_folder(self, bucket, tree):
        assert run("pack", "images", bucket.url).code == 0
        assert sorted(bucket.names()) == ["dataset.manifest.json", "dataset.tfrecords"]
        assert run("verify", bucket.url, "--html", f"{bucket.url}/report.html").code == 0
        assert bucket.names("report") == ["report.html"]


class TestReading:
    @pytest.mark.parametrize("content", [b"0123456789", b""])
    @pytest.mark.parametrize(("start", "size"), [(0, None), (0, 4), (3, 4), (3, None), (8, 5)])
    def test_a_read_is_one_request(self, bucket, relay, content, start, size):
        bucket.put("file", content)
        assert storage.read(f"{bucket.url}/file", start, size) == content[start:][:size]
        assert relay.requests == [("GET", f"/{bucket.name}/file")]

    def test_every_way_to_name_a_dataset(self, bucket, dataset):
        names = ("data", "data/", "data/out.manifest.json", "data/out.tfrecords*", "d*/*-of-*", "")
        for name in names:
            assert run("inspect", f"{bucket.url}/{name}", "--json").json["records"] == 12, name
        assert run("verify", f"{dataset}-00001-of-00003", "--json").json["records"] == 4
        assert run("verify", f"{bucket.url}/data/other*").code == 2

    def test_verify_gives_the_local_report(self, dataset):
        there, here = recordsmith.verify(dataset), recordsmith.verify("data")
        assert there.ok and (there.pixels, there.classes) == (here.pixels, here.classes)

    def test_unpack(self, bucket, dataset):
        for folder in ("here", f"{bucket.url}/there"):
            assert run("unpack", dataset, folder).code == 0
        assert bucket.snapshot("there") == snapshot("here") != {}

    def test_repair(self, bucket, dataset):
        name = "data/out.tfrecords-00000-of-00003"
        bucket.put(name, Path(name).read_bytes()[:-9])
        assert run("verify", dataset).code == 1
        repaired = run("repair", dataset, f"{bucket.url}/mended/out.tfrecords", "--json").json
        assert (repaired["records"], repaired["lost"]) == (11, 1)
        assert run("verify", f"{bucket.url}/mended").code == 0

    def test_dataset(self, dataset):
        data, expected = recordsmith.Dataset(dataset), records(folder="data")
        assert len(data) == 12
        for number in (11, 0, 5):
            image, label = data[number]
            assert np.array_equal(image, expected[number]["image"])
            assert label == expected[number]["label"]

    def test_tensorflow(self, tf, dataset):
        import recordsmith.tf

        loaded = sorted(image.numpy().tobytes() for image, _ in recordsmith.tf.load(dataset))
        assert loaded == sorted(record["image_raw"] for record in records(folder="data"))
        assert recordsmith.verify(dataset, tensorflow=True).ok


class TestSources:
    def assert_packs_alike(self, url, local, *options):
        outcome = run("pack", url, "data/out.tfrecords", *options)
        assert outcome.code == 0, outcome.err
        run("pack", local, LOCAL, *options)
        assert snapshot("data") == snapshot("local")

    def test_folders_with_odd_objects(self, bucket, tree):
        put("images/cat/empty.png", b"")
        for name in ("a::b", "a[1]*?", "é +%20#"):
            put(f"images/dog/{name}.png", image_bytes(noise(1)))
        bucket.put("images/cat/", b"")  # What a console makes for a folder.
        self.assert_packs_alike(upload(bucket, "images"), "images", "--on-error", "skip")

    def test_no_image_is_asked_for_its_size(self, bucket, relay, tree):
        self.assert_packs_alike(upload(bucket, "images"), "images")
        assert {method for method, path in relay.requests if path.endswith(".png")} == {"GET"}

    def test_cifar(self, bucket):
        put("cifar/data_batch_1.bin", cifar_bytes(noise(0, (10, 32, 32, 3)), np.arange(10)))
        self.assert_packs_alike(upload(bucket, "cifar"), "cifar")

    def test_a_label_table(self, bucket, tree):
        put("images/labels.csv", b"path,label\ncat/0.png,a\ndog/1.png,b\n")
        self.assert_packs_alike(f"{upload(bucket, 'images')}/labels.csv", "images/labels.csv")

    @pytest.mark.parametrize("name", ["images.zip", "images.tar.gz"])
    def test_an_archive(self, bucket, tree, name):
        with (
            zipfile.ZipFile("images.zip", "w") as zipped,
            tarfile.open("images.tar.gz", "w:gz") as tar,
        ):
            for image in tree:
                zipped.write(f"images/{image}")
                tar.add(f"images/{image}")
        bucket.put(name, Path(name).read_bytes())
        self.assert_packs_alike(f"{bucket.url}/{name}", name)

    def test_more_objects_than_a_listing_has_on_one_page(self, bucket, output):
        # Either is also enough for worker processes to start.
        count = 1010 if os.environ.get("RECORDSMITH_TEST_S3") else 3 * MOTO_PAGE - 40
        for number in range(count):
            put(f"images/cat/{number}.png", image_bytes(noise(number, (2, 2, 3))))
        options = "--size", 2, "--channels", 3, "--shards", 2, "--workers", 2
        assert run("pack", upload(bucket, "images"), output, *options).code == 0
        assert run("verify", output, "--expect-records", count).code == 0
        assert bucket.client.list_objects_v2(Bucket=bucket.name)["IsTruncated"]

    def test_a_replaced_object_is_noticed_on_resuming(self, bucket, tree):
        put("images/dog/5.png", b"<html>")
        arguments = upload(bucket, "images"), "data/out.tfrecords", *IN_ORDER
        assert run("pack", *arguments).code == 1
        bucket.put("images/dog/5.png", image_bytes(tree["dog/5.png"]))
        assert run("pack", *arguments, "--json").json["resumed_shards"] == 3

    def test_small_reads_overlap(self, bucket, relay, tree):
        folder, together = upload(bucket, "images"), threading.Barrier(4, timeout=120)

        def wait_for_the_others(method, path):
            together.wait()

        relay.fault = wait_for_the_others
        names = list(tree)[:4]
        contents = storage.store_for(folder).read_many([f"{folder}/{name}" for name in names], 99)
        assert contents == [Path("images", name).read_bytes()[:99] for name in names]


class TestTrouble:
    def test_each_request_is_retried(self, bucket, relay, output, tree, monkeypatch):
        seen = Counter()

        def once(*request):
            seen[request] += 1
            return (502, "BadGateway", "") if seen[request] == 1 else None

        relay.fault = once
        monkeypatch.setattr("recordsmith.storage.clients.PAUSES", (0,) * 5)
        assert run("pack", "images", output).code == 0
        run("pack", "images", LOCAL)
        assert bucket.snapshot("data") == snapshot("local")

    def test_a_read_that_keeps_failing_is_never_a_skip(self, bucket, relay, tree):
        relay.fault = lambda method, path: TROUBLE if path.endswith("dog/5.png") else None
        outcome = run("pack", upload(bucket, "images"), LOCAL, "--on-error", "skip")
        assert outcome.code == 3 and "dog/5.png" in outcome.err

    def test_a_failed_upload_publishes_nothing(self, bucket, relay, output, tree):
        relay.fault = lambda method, path: TROUBLE if path.endswith(".staged") else None
        assert run("pack", "images", output).code == 3
        assert bucket.names() == []

    @pytest.mark.parametrize(("mebibytes", "parts"), [(9, 1), (17, 2)])
    def test_a_large_file_goes_up_in_parts(self, bucket, relay, mebibytes, parts):
        content, url = noise(0, mebibytes << 20).tobytes(), f"{bucket.url}/large"
        storage.write(url, content)
        assert sum("partNumber" in path for _, path in relay.requests) == parts
        with storage.open_file(url) as file:
            file.seek(-5, io.SEEK_END)
            assert file.read(9) == content[-5:]
            file.seek(0)
            relay.requests.clear()
            assert file.read() == content
        assert len(relay.requests) < 5

    def test_a_failed_part_leaves_no_object_and_no_upload(self, bucket, relay):
        relay.fault = lambda method, path: TROUBLE if "partNumber=2" in path else None
        with pytest.raises(OSError, match="please try again"):
            storage.write(f"{bucket.url}/large", bytes(17 << 20))
        assert bucket.names() == bucket.unfinished_uploads() == []

    def test_a_file_whose_writer_fails_is_not_uploaded(self, bucket):
        with pytest.raises(MachineError), storage.create(f"{bucket.url}/file") as file:
            file.write(b"half")
            raise MachineError("stop")
        assert bucket.names() == []

    def test_an_object_that_shrinks_is_no_cut_shard(self, bucket):
        bucket.put("file", bytes(100))
        with storage.open_file(f"{bucket.url}/file") as file:
            bucket.put("file", bytes(50))
            with pytest.raises(OSError, match="shrank"):
                file.read(100)


class TestCredentials:
    def test_a_refusal_is_not_retried_and_does_not_echo_the_keys(self, relay, output, tree):
        refusal = 403, "AccessDenied", "denied for " + " ".join(KEYS.values())
        relay.fault = lambda method, path: refusal if method == "PUT" else None
        outcome = run("pack", "images", output, "--debug")
        assert outcome.code == 3 and "denied for" in outcome.err
        assert not any(secret in outcome.err for secret in KEYS.values())
        assert [method for method, _ in relay.requests].count("PUT") == 1

    @pytest.mark.parametrize("secret", ["hunter2", "hun/ter2"])
    def test_a_url_cannot_carry_them(self, bucket, tree, secret):
        outcome = run("pack", "images", f"s3://me:{secret}@{bucket.name}/out", "--debug")
        assert outcome.code == 2 and "cannot carry credentials" in outcome.err
        assert "ter2" not in outcome.err

    def test_the_manifest_tells_nothing_of_the_store(self, bucket, endpoint, output, tree):
        run("pack", upload(bucket, "images"), output)
        manifest = bucket.snapshot("data")["out.manifest.json"].decode()
        assert not any(word in manifest for word in (*KEYS.values(), bucket.name, endpoint))
