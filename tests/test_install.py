"""The package as users get it. Its dependencies come from the environment that runs the tests."""

import json
import os
import shutil
import subprocess
import sys

from toy import ROOT, SMALL_FLAGS


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def installed_files(site):
    return {path.relative_to(site) for path in site.rglob("*") if path.parent.suffix != ".dist-info"}


def test_an_installed_package_runs_the_main_job(dataset, encoder, tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "runs", "dist")
    project, site = shutil.copytree(ROOT, tmp_path / "project", ignore=ignored), tmp_path / "site"
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, project)  # by way of the sdist
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run("git", *author, *step, cwd=project)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"]
    run(*pip, "--no-compile", "--target", site, *tmp_path.glob("*.whl"))
    run(*pip, "--no-compile", "--target", tmp_path / "from-git", f"git+{project.as_uri()}")
    assert installed_files(tmp_path / "from-git") == installed_files(site)
    for weights in (f"modeling_iht/pretrained/{name}.safetensors" for name in ("counts", "judge")):
        assert (site / weights).read_bytes() == (ROOT / weights).read_bytes()
        assert (site / weights).stat().st_size < 5e6

    # Without site's start-up files, the checkout that an editable install adds is out of reach.
    libraries = [path for path in sys.path if path.endswith("-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *libraries])}
    environment["NUMBA_DISABLE_JIT"] = (
        "1"  # a new folder has no compiled loops, and these few steps need none
    )

    def iht(*arguments):
        return run(
            sys.executable, "-S", site / "bin" / "iht", *arguments, "--json", cwd=tmp_path, env=environment
        )

    options = ["--text_encoder", encoder, "--max_steps", 3, "--path_hops", 1, *SMALL_FLAGS]
    iht("train", "--dataset", dataset, "--output_dir", "model", *options)
    result = json.loads(iht("suggest", "model", "--output_file", "links.csv", "--report", "report.html"))
    assert result["suggestions"][0]["head_name"] in (tmp_path / "report.html").read_text(encoding="utf-8")
    question = ["--head", "004", "--relation", "child_of"]
    assert len(json.loads(iht("predict", "--dataset", dataset, "--text_encoder", encoder, *question))) == 10
