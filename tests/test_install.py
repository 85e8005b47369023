"""The package as users get it. Its dependencies come from the environment that runs the tests."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from toy import ROOT, SMALL_FLAGS


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_main_job(dataset, encoder, tmp_path, source):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "runs", "dist")
    project, site = shutil.copytree(ROOT, tmp_path / "project", ignore=ignored), tmp_path / "site"
    if source == "wheel":
        run(
            sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, project
        )  # by way of the sdist
        (requirement,) = tmp_path.glob("*.whl")
    else:
        author = [
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "commit.gpgsign=false",
        ]
        for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            run("git", *author, *step, cwd=project)
        requirement = f"git+{project.as_uri()}"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"]
    run(*pip, "--target", site, requirement)

    # Without site's start-up files, the checkout that an editable install adds is out of reach.
    libraries = [path for path in sys.path if path.endswith("-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *libraries])}

    def iht(*arguments):
        return run(
            sys.executable, "-S", site / "bin" / "iht", *arguments, "--json", cwd=tmp_path, env=environment
        )

    iht(
        "train",
        "--dataset",
        dataset,
        "--text_encoder",
        encoder,
        "--output_dir",
        "model",
        "--max_steps",
        3,
        *SMALL_FLAGS,
    )
    assert len(json.loads(iht("predict", "model", "--head", "000", "--relation", "married_to"))) == 10
