"""All that touches the network. huggingface_hub is imported late, since local sources do not need it."""

import gzip
from collections.abc import Callable
from pathlib import Path

from ..errors import GraphError
from .saving import move_into_place
from .unpacking import DAMAGE, read_to_end

HUB_TIMEOUT_SECONDS = 5


def download(url: str, path: Path) -> None:
    """Fetch `url`, going on from where an earlier try stopped. `path` appears only once it is whole."""
    # `hf_hub_download` throws a partial file away when its process ends; `http_get` can append to one.
    from huggingface_hub.errors import HTTPError
    from huggingface_hub.file_download import http_get

    partial = path.with_name(path.name + ".part")
    try:
        with partial.open("ab") as file:
            # One byte back, since a server refuses a range that starts at the end of the file.
            size = file.seek(file.truncate(max(file.tell() - 1, 0)))
            # A range counts the bytes as sent, so they must not be compressed on the way.
            http_get(
                url,
                file,
                resume_size=size,
                headers={"Accept-Encoding": "identity"},
                displayed_filename=path.name,
            )
    except (OSError, HTTPError) as error:
        raise GraphError(f"Cannot download {url} ({_first_line(error)}).") from error
    if path.suffix == ".gz":
        try:
            with gzip.open(partial) as stream:
                read_to_end(stream)
        except DAMAGE as error:
            partial.unlink()
            raise GraphError(f"The download of {url} was corrupt ({error}), and is deleted.") from error
    move_into_place(partial, path)


def download_prepared(repository: str, manifest: str, files_listed: Callable[[Path], list[str]]) -> Path:
    """The prepared folder that a Hub data set holds: the manifest and the files it lists, at one commit."""
    from huggingface_hub import errors, hf_hub_download

    try:
        revision = _latest_commit(repository)
        folder = Path(hf_hub_download(repository, manifest, repo_type="dataset", revision=revision)).parent
        for name in files_listed(folder):
            hf_hub_download(repository, name, repo_type="dataset", revision=revision)
    except errors.RemoteEntryNotFoundError as error:
        missing = error.response.url.path.rpartition("/")[2]
        raise GraphError(
            f"The Hub data set {repository} is not a graph that iHT prepared: it has no {missing}."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise GraphError(
            f"{repository} does not exist here, nor as a Hub data set that you can read. "
            "For a private one, run `hf auth login`."
        ) from error
    except errors.RevisionResolutionError as error:
        raise GraphError(
            f"{repository} does not exist here, and the Hub cannot be reached to look for such a data set. "
            "If you have a copy, give its folder as the source."
        ) from error
    except (OSError, errors.HTTPError) as error:
        raise GraphError(
            f"Cannot download the Hub data set {repository} ({_first_line(error)}). "
            "If you have a copy, give its folder as the source."
        ) from error
    return folder


def _latest_commit(repository: str) -> str:
    """The Hub's, or where it does not answer, the one last fetched."""
    from huggingface_hub import HfApi, errors

    api, answers = HfApi(), True
    try:
        # `resolve_revision` has no timeout, and behind a firewall a mistyped path would hang in it.
        api.dataset_info(repository, timeout=HUB_TIMEOUT_SECONDS)
    except errors.RepositoryNotFoundError:
        raise
    except (OSError, errors.HTTPError):
        answers = False
    return api.resolve_revision(repository, repo_type="dataset", local_files_only=not answers)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
