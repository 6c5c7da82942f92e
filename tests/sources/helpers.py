import re
import shlex

import recordsmith
from tests.support import put, records, run


def pack(source, *options):
    """The outcome of the command, and each record by its source, with `split` and `name` added."""
    outcome = run("pack", source, "out/data", "--overwrite", "--json", *options)
    assert outcome.code == 0, outcome.err
    names = {row["label"]: row["name"] for row in outcome.json["classes"]}
    found = {
        record["source"]: record | {"split": split, "name": names.get(record.get("label"))}
        for split, facts in outcome.json["splits"].items()
        for shard in facts["shards"]
        for record in records(shard)
    }
    return outcome, found


def classes_of(source, *options):
    return {row["name"]: row["label"] for row in pack(source, *options)[0].json["classes"]}


def forecast(source, **options):
    return recordsmith.pack(source, "out/data", dry_run=True, **options)


def write(name, *lines):
    return put(f"in/{name}", "".join(f"{line}\n" for line in lines).encode())


def warnings(source="in", **options):
    return "\n".join(forecast(source, **options).warnings)


def doubts(source="in"):
    """The message with which a pack stops where the source can be read in two ways."""
    message = refusal(source, "--dry-run")
    assert "can be read in more than one way" in message
    return message


def refusal(source, *options, code=1):
    outcome = run("pack", source, "out/data", *options)
    assert outcome.code == code, outcome
    return outcome.err


def follow(message):
    """Runs the first command that a message offers."""
    outcome = run("pack", *advised(message), "advised/", "--overwrite", "--json")
    assert outcome.code == 0, outcome.err
    return outcome.json


def meanings(*arguments):
    """Each record's split and class, by its source."""
    return {source: (r["split"], r["name"]) for source, r in pack(*arguments)[1].items()}


def advised(message):
    """The sources and options of the first command that a message offers."""
    words = shlex.split(re.search("recordsmith pack (.*)", message)[1])
    return [word for word in words if word != "out/"]


def targets(source, split="train", **options):
    """Each record's row of 0 and 1, or its numbers, in the source's order."""
    recordsmith.pack(source, "targets/", shuffle=False, overwrite=True, **options)
    return [target.tolist() for _, target in recordsmith.Dataset("targets/", split=split)]
