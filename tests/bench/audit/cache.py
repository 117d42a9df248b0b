"""Results that are slow to make, kept as JSON beside dsc's kernel cache. It only saves time, so nothing here fails."""

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path


def path_of(key):
    root = os.environ.get("DSC_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dsc"
    return Path(root) / "audit-1" / hashlib.sha256(key).hexdigest()


def get(key):
    """None if the entry is absent or damaged."""
    with suppress(OSError, ValueError):
        return json.loads(path_of(key).read_text())
    return None


def put(key, value):
    path = path_of(key)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            json.dump(value, draft)
        os.replace(draft.name, path)
