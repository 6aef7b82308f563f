"""Python processes that start without the seconds that it takes to import spaCy and torch.

They are forked from a server that has imported those libraries and nothing of this package. So, as
in a new interpreter, spaCy finds the package only through its entry points. They skip the
interpreter's startup and shutdown: test those with `toy.run_python`.
"""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pytest", "spacy", "spacy_transformers"])
_TIMEOUT = 600  # seconds


class ForkedPython(_CONTEXT.Process):
    """Runs `python *arguments`, which start with `-m MODULE`, `-c CODE` or a script's path.

    Use it as a context manager. `stdin` is a binary pipe to the process.
    """

    def __init__(self, *arguments, cwd=None, env=None):
        super().__init__()
        self.arguments = list(map(str, arguments))
        self._cwd, self._environment = cwd or Path.cwd(), dict(env or os.environ)

    def __enter__(self):
        output_directory = tempfile.TemporaryDirectory()
        self._output_paths = [Path(output_directory.name, name) for name in ("stdout", "stderr")]
        self._stdin_reader, writer = _CONTEXT.Pipe(duplex=False)
        with self._stdin_reader, writer:
            self.start()
            self.stdin = os.fdopen(os.dup(writer.fileno()), "wb")
        self._output_directory = output_directory  # set after `start`, which pickles `self`
        return self

    def __exit__(self, *_):
        self.terminate()
        self.join(_TIMEOUT)
        with suppress(BrokenPipeError):
            self.stdin.close()
        self._output_directory.cleanup()

    def communicate(self, data=b""):
        """Write `data` to `stdin`, close it, and return the CompletedProcess."""
        with suppress(BrokenPipeError), self.stdin:
            self.stdin.write(data)
        self.join(_TIMEOUT)
        assert self.exitcode is not None, f"{self.arguments} exceeded the timeout of {_TIMEOUT} s."
        outputs = (path.read_text("utf-8") for path in self._output_paths)
        return subprocess.CompletedProcess(self.arguments, self.exitcode, *outputs)

    def run(self):
        gc.freeze()  # a collection would copy every page that is shared with the server
        multiprocessing.set_start_method(None, force=True)
        os.chdir(self._cwd)
        os.environ.clear()
        os.environ.update(self._environment)
        os.dup2(self._stdin_reader.fileno(), 0)
        sys.stdin = os.fdopen(0)
        for descriptor, path in enumerate(self._output_paths, 1):
            with path.open("wb") as file:
                os.dup2(file.fileno(), descriptor)
        match self.arguments:
            case ["-m", module, *options]:
                sys.argv = [module, *options]
                runpy.run_module(module, run_name="__main__", alter_sys=True)
            case ["-c", code, *options]:
                sys.argv = ["-c", *options]
                exec(code, {"__name__": "__main__"})
            case [script, *_]:
                sys.argv = self.arguments
                runpy.run_path(script, run_name="__main__")


def fork_python(*arguments, check=True, **options):
    """Run a `ForkedPython` to its end. With `check`, assert that its exit status is 0."""
    with ForkedPython(*arguments, **options) as process:
        result = process.communicate()
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result
