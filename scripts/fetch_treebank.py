"""Download a treebank's training and test files. Unlike assets, they have no known checksums."""

import sys
from pathlib import Path
from urllib.request import urlopen

from spacy_neuralchunk.io.files import write_atomically


def main(base_url: str, name: str, directory: str) -> None:
    for file in (f"{name}-ud-{part}.conllu" for part in ("train", "test")):
        with urlopen(f"{base_url}/{file}", timeout=60) as response:
            data = response.read()  # raises if the response is truncated
        with write_atomically(Path(directory, file)) as temporary_path:
            temporary_path.write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
