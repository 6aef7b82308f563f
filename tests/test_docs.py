"""The examples in the README and the docs print their documented output, and links resolve."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .forking import fork_python
from .toy import PIP_INSTALL, ROOT, run_python

BLOCK = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "assets/README.md"]
PAGES += sorted(ROOT.glob("docs/*.md"))


def assert_page_output(page, directory, site=None, skipped_command=None):
    """Run each `neuralchunk` command, then the Python blocks, and compare with the text blocks.

    With `site`, they run in new interpreters that find the package installed in that directory.
    """
    run_script, script_directory = fork_python, Path(sys.executable).parent
    options = {"cwd": directory}
    if site:
        run_script, script_directory = run_python, site / "bin"
        options["env"] = os.environ | {"PYTHONPATH": str(site)}
    blocks = BLOCK.findall((ROOT / page).read_text("utf-8"))
    actual = ""
    for language, code in blocks:
        for command in re.findall(r"neuralchunk .*", code) if language == "sh" else ():
            if command == skipped_command:
                continue
            name, *arguments = shlex.split(command, comments=True)
            output = run_script(script_directory / name, *arguments, **options).stdout
            actual += output if command.startswith("neuralchunk chunk") else ""
    script = "\n".join(code for language, code in blocks if language == "python")
    if site:
        script += f"\nimport spacy_neuralchunk as p; assert p.__file__.startswith({str(site)!r})"
    actual += run_script("-c", script, **options).stdout
    assert actual == "".join(code for language, code in blocks if language == "text") != ""


@pytest.fixture
def clone(tmp_path):
    directory = tmp_path / "clone"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "spacy_neuralchunk", directory / "spacy_neuralchunk", ignore=ignore)
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, directory)
    return directory


def read_installed_files(site):
    """Return the contents of the package, its metadata and its script, by relative path."""
    paths = (path for path in site.rglob("*") if path.is_file())
    source_records = ("RECORD", "direct_url.json")  # these name what was installed from
    return {p.relative_to(site): p.read_bytes() for p in paths if p.name not in source_records}


def test_readme_runs_from_wheel_and_git_url_installs_same_files(clone, tmp_path):
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    git += ["-c", "core.compression=0"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Add the package"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    site, git_site = tmp_path / "site", tmp_path / "git_site"
    run_python(*PIP_INSTALL, "--no-compile", "--target", git_site, f"git+{clone.as_uri()}")
    run_python("-m", "build", "--no-isolation", "--outdir", tmp_path, clone)
    run_python(*PIP_INSTALL, "--no-compile", "--target", site, *tmp_path.glob("*.whl"))
    files, git_files = read_installed_files(site), read_installed_files(git_site)
    assert [path for path in files | git_files if files.get(path) != git_files.get(path)] == []

    assert_page_output("README.md", tmp_path, site)
    assert (site / "spacy_neuralchunk/py.typed").exists()
    assert (site / "spacy_neuralchunk/training/recipe.cfg").exists()
    sizes = [path.stat().st_size for path in site.glob("*/model/weights/en/*.safetensors")]
    assert len(sizes) == 2 and max(sizes) < 10_000_000


def test_usage_examples_match_documented_output(tmp_path):
    assert_page_output("docs/usage.md", tmp_path)


def test_guide_examples_match_documented_output(trips_directory, tmp_path):
    """`trips_directory` is the output of the guide's `train` command, so it is not run again."""
    shutil.copytree(ROOT / "assets/samples", tmp_path / "assets/samples")
    shutil.copytree(trips_directory.parent, tmp_path / "training/trips")
    command = "neuralchunk train assets/samples/trips.yml training/trips --spans-key slots"
    assert_page_output("docs/guide.md", tmp_path, skipped_command=command)


def test_recipe_examples_match_documented_output(tmp_path):
    shutil.copytree(ROOT / "assets/samples", tmp_path / "assets/samples")
    assert_page_output("docs/recipes.md", tmp_path)


def list_anchors(path):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text("utf-8")), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    targets = [(page.parent / (name or page.name), anchor) for name, anchor in links]
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in targets
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]
    assert broken == []
