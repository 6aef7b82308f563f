"""Verify the assets under a directory against the checksums in project.yml.

`spacy project assets` succeeds even after a failed or truncated download, and never downloads a
corrupt file again.
"""

import hashlib
import sys
from pathlib import Path

import srsly


def check_asset(path: Path, checksum: str) -> str | None:
    """Return an error message if `path` is missing or its MD5 is not `checksum`."""
    if not path.is_file():
        return f"{path} is missing. Run `spacy project assets`, or copy the file there."
    actual = hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
    if actual != checksum:
        return (
            f"{path} is corrupt: its MD5 checksum is {actual}, expected {checksum}. "
            "Delete it and run `spacy project assets`."
        )
    return None


def main(directory: str) -> None:
    assets = srsly.read_yaml("project.yml")["assets"]
    selected = [asset for asset in assets if Path(asset["dest"]).is_relative_to(directory)]
    if not selected:
        sys.exit(f"project.yml lists no assets under {directory}.")
    errors = [check_asset(Path(asset["dest"]), asset["checksum"]) for asset in selected]
    if any(errors):
        sys.exit("\n".join(filter(None, errors)))


if __name__ == "__main__":
    main(*sys.argv[1:])
