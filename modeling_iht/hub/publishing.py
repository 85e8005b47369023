"""Publishing a folder: a checkpoint as a model, a prepared graph as a data set."""

import json
import logging
import shlex
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.utils.sha import sha_fileobj

from datasets_scripts import prepared

from ..models.checkpoint import CONFIG_FILE, checkpoint_folder
from ..models.errors import IHTError
from ..models.saving import SavedFolder
from ..models.upload import MODEL_FILES, Destination, Files, addressed, checkpoint_files

REQUIRED_TABLES = {"entities", "relations", "train"}
TABLES = {*REQUIRED_TABLES, *prepared.TRIPLE_TABLES}
DATASET_FILES = {prepared.MANIFEST, prepared.README, *(f"{table}.parquet" for table in TABLES)}

logger = logging.getLogger(__name__)


def push(directory: str | Path, repo_id: str, public: bool = False) -> dict[str, Any]:
    """Uploads in one commit, and never changes the folder. It logs what goes up and who can see it."""
    folder = Path(directory)
    _check_finished(folder)
    repo_type = "dataset" if prepared.is_prepared(folder) else "model"
    again = shlex.join(["iht", "push", str(folder), repo_id, *["--public"] * public])
    destination = Destination(repo_id, repo_type, not public, f"Nothing is lost. To try again, run: {again}")

    def upload(current: Path) -> tuple[str, list[CommitOperationAdd]]:
        if repo_type == "dataset":
            files = _graph_files(current)
            return destination.create(), destination.upload(files)
        files = checkpoint_files(current, current, destination.token)
        return destination.create(), destination.upload(addressed(files, destination.repo_id))

    index, replaces = (
        (prepared.MANIFEST, DATASET_FILES) if repo_type == "dataset" else (CONFIG_FILE, MODEL_FILES)
    )
    url, additions = SavedFolder(folder, index).read(upload)  # again, if a save came in between
    commit = destination.commit(additions, replaces, commit_message=f"Upload {repo_type}")
    logger.info(f"Pushed to {url}")
    return {
        "url": url,
        "repo_id": destination.repo_id,
        "repo_type": repo_type,
        "private": not public,
        "commit": commit.oid,
        "files": {addition.path_in_repo: addition.upload_info.size for addition in additions},
    }


def check_destination(repo_id: str) -> None:
    """Refuses now, rather than after hours of training, what a private push would. It creates nothing."""
    destination = Destination(repo_id, "model", True, "Training has not begun.")
    with destination.explaining_failures():
        account = destination.api.whoami()
        if account.get("auth", {}).get("accessToken", {}).get("role") == "read":
            raise IHTError("The Hub token may only read. Log in with one that may write.")
        if "/" not in repo_id:
            destination.repo_id = f"{account['name']}/{repo_id}"
        try:
            destination.check_visibility()
        except RepositoryNotFoundError:
            owner = destination.repo_id.split("/")[0]
            if owner.lower() not in {entry["name"].lower() for entry in (account, *account.get("orgs", ()))}:
                raise IHTError(
                    f"Cannot create {repo_id}: the token is {account['name']}'s, "
                    f"who is not {owner} or a member of it."
                ) from None
        else:
            destination.api.auth_check(destination.repo_id, write=True)


def _check_finished(folder: Path) -> None:
    if (folder / ".resume" / "state.safetensors").exists():
        raise IHTError(f"{folder} holds an unfinished run. Finish it first, with `iht train --resume`.")
    is_checkpoint = checkpoint_folder(folder).read(lambda current: (current / CONFIG_FILE).exists())
    if not (is_checkpoint or prepared.is_prepared(folder)):
        raise IHTError(
            f"{folder} is neither a checkpoint nor a prepared graph: "
            f"there is no {CONFIG_FILE} or {prepared.MANIFEST}."
        )


def _graph_files(folder: Path) -> Files:
    """Goes by the manifest's checksums, since loading the graph would hold all of it in memory."""
    try:
        texts = {name: (folder / name).read_bytes() for name in (prepared.MANIFEST, prepared.README)}
        checksums = dict(json.loads(texts[prepared.MANIFEST])["sha256"])
        if not REQUIRED_TABLES <= checksums.keys() <= TABLES:
            raise ValueError(f"{prepared.MANIFEST} lists the wrong tables")
        tables = {}
        for table, checksum in checksums.items():
            name = f"{table}.parquet"
            tables[name] = folder / name
            with tables[name].open("rb") as file:
                if sha_fileobj(file).hex() != checksum:
                    raise ValueError(f"{name} has been cut off or changed")
            if name.encode() not in texts[prepared.README]:
                raise ValueError(f"{prepared.README} no longer names {name}, which `load_dataset` needs")
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise prepared.damaged(folder, f"cannot read {prepared.MANIFEST} ({error}).") from error
    except (OSError, ValueError) as error:
        raise prepared.damaged(folder, f"{error}.") from error
    return {**texts, **tables}
