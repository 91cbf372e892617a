"""The lists of names that scripts rely on. None may go; RACKGAUGE_PIN=1 adds the new ones to the lists."""

import os
import re
import textwrap

from documents import assert_valid
from jobs import STORED

# Their keys are the names of things that the machine has, or of whatever is null; or they are pinned with `bench`.
NOT_PINNED = re.compile(r"(reasons|values)\.|intervals\[\]\.counters\.\w+\.|runs\[\]\.result\.")
# They are empty or null unless something happened, and their keys are checked only when it did.
BY_CHANCE = re.compile(r"tail|knee|peak|quiet|unstable|earlier")


def pinned(path, found):
    path = STORED / "public" / path
    promised = set(path.read_text().split()) if path.exists() else set()
    if os.environ.get("RACKGAUGE_PIN"):
        promised |= found
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.fill(" ".join(sorted(promised)), 120, break_on_hyphens=False) + "\n")
    assert promised, f"there is no {path}; make it with RACKGAUGE_PIN=1"
    return promised


def keys_of(value, path=""):
    if isinstance(value, list):
        return set().union(*(keys_of(item, f"{path}[]") for item in value))
    if not isinstance(value, dict):
        return set()
    paths = {f"{path}.{key}": item for key, item in value.items() if not NOT_PINNED.search(f"{path}.")}
    return set(paths).union(*(keys_of(item, name) for name, item in paths.items()))


def parent_of(key):
    return re.sub(r"(\[\])*\.(p\d+\.\d+|[^.]+)$", "", key)


def assert_keys_kept(name, documents):
    for document in documents:
        if "schema" in document or name == "mesh-journal":
            assert_valid(document, name if name == "mesh-journal" else None)
    found = set().union(*map(keys_of, documents)) | {document.get("schema", name) for document in documents}
    filled = set(map(parent_of, found))

    def did_not_happen(key):
        parent = parent_of(key)
        return BY_CHANCE.search(parent) and parent not in filled and (parent in found or did_not_happen(parent))

    assert [key for key in sorted(pinned(f"keys/{name}.txt", found) - found) if not did_not_happen(key)] == []
