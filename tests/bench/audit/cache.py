"""Text that is slow to make, kept beside dsc's kernel cache."""

import hashlib
import os
import tempfile
from pathlib import Path


def folder():
    root = os.environ.get("DSC_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dsc"
    return Path(root) / "audit-1"


def cached(key, make):
    """What make() gave for these bytes, now or in an earlier run."""
    path = folder() / hashlib.sha256(key).hexdigest()
    if path.exists():
        return path.read_text()
    text = make()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            draft.write(text)
        os.replace(draft.name, path)
    except OSError:
        pass  # the cache only saves time
    return text
