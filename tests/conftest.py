import atexit
import gc
import json
import os
from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from hypothesis import settings
from toy import family_graph, save_tiny_encoder, train_tiny

from modeling_iht import cli

pytest_plugins = ["hub_server"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Exact comparisons need one device. Only test_cuda.py, which starts processes of its own, sees a GPU.
os.environ.setdefault("IHT_TEST_GPUS", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
os.environ["CUDA_VISIBLE_DEVICES"] = ""

# The tests talk only to servers of their own, so a timeout that was set for the real Hub does not apply.
os.environ.pop("HF_HUB_ETAG_TIMEOUT", None)
constants.HF_HUB_ETAG_TIMEOUT = constants.DEFAULT_ETAG_TIMEOUT


def pytest_collection_finish():
    gc.freeze()  # each training stage collects garbage, and would search all that has been imported
    atexit.register(gc.unfreeze)  # or triton prints its objects as leaks


@pytest.fixture(autouse=True)
def freeze_what_stays():
    """The same goes for what a test has imported or compiled."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def assets_cache(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's cache."""
    constants.HF_ASSETS_CACHE = os.environ["HF_ASSETS_CACHE"] = str(tmp_path_factory.mktemp("assets"))


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoders") / "tiny-bert")


@pytest.fixture(scope="session")
def graph():
    return family_graph()


@pytest.fixture(scope="session")
def dataset(graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "families"
    graph.save(folder)
    return folder


@pytest.fixture(scope="session")
def checkpoint(graph, encoder, tmp_path_factory):
    """A trained model's folder, without counts. Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("runs") / "model"
    train_tiny(graph, encoder, folder, max_steps=60)
    return folder


@pytest.fixture(scope="session")
def blended(graph, encoder, tmp_path_factory):
    """The folder and record of a run with counts. Whatever validation says, it ends on its blend."""
    folder = tmp_path_factory.mktemp("runs") / "blended"
    return folder, train_tiny(graph, encoder, folder, {"graph_counts": True, "keep": "last"}, max_steps=60)


@pytest.fixture
def iht(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = cli.run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, json=lambda: json.loads(out))

    return run
