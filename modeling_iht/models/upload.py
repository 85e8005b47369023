"""Putting a checkpoint on the Hub: only its own files, under a card that is true of it, in one commit."""

import ast
import json
import logging
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id
from safetensors import SafetensorError, safe_open
from tqdm import tqdm
from transformers import PreTrainedConfig, PreTrainedModel

from .card_text import CARD_MARK, PLAIN_CARD, SOURCE_LINE
from .checkpoint import (
    CARD_FILE,
    CONFIG_FILE,
    RECORD_FILE,
    SAVED_FILES,
    TOKENIZER_FILES,
    WEIGHTS_FILE,
    code_files,
    data_files,
    fingerprint,
    locate,
)
from .errors import IHTError
from .settings import plain

Files = Mapping[str, Path | bytes]

# Never saved here, but a tokenizer obeys them wherever it finds them.
TOKENIZER_EXTRAS = ("added_tokens.json", "special_tokens_map.json")
MODEL_FILES = {*SAVED_FILES, *TOKENIZER_EXTRAS}
LOCAL_SETTING = re.compile(r"_?name_or_path|\w+_(file|dir)|token|use_auth_token|proxies")
# A setting that is newer than format 1 counts only when it is set, so that older cards still fit.
ALWAYS_IN_FINGERPRINT = {
    *("base_encoder", "num_relations", "max_tokens", "entity_text", "pooling", "dropout", "assessment"),
    *("added_entities", "added_triples", "format_version", "similarity", "num_neighbors", "early_fusion"),
    *("context_layers", "context_width", "residual_query", "relation_gates", "path_bonus", "path_hops"),
    *(
        "path_edges",
        "edge_profiles",
        "word_bonus",
        "scorer",
        "num_entities",
        "num_words",
        "dimension",
        "norm",
    ),
    *(
        "reciprocal",
        "vector_range",
        "init_range",
        "loss",
        "margin",
        "adversarial_temperature",
        "regularization",
    ),
}
NEVER_IN_FINGERPRINT = {"encoder_config", "graph_fingerprint", "cut_unspaced_words", "scorer_class"}

logger = logging.getLogger("modeling_iht")  # by name, since a checkpoint's copy of this file has another


class Destination:
    """A repository to push to. Its methods raise `IHTError` only."""

    def __init__(
        self, repo_id: str, repo_type: str, private: bool, advice: str, token: str | bool | None = None
    ) -> None:
        """`advice` ends the message of a failure that may pass."""
        try:
            validate_repo_id(repo_id)
        except HFValidationError as error:
            raise IHTError(f"{repo_id!r} cannot name a repository. {error}") from error
        token = get_token() if token in (None, True) else token
        if not token:
            raise IHTError(f"Pushing needs a Hub token: run `hf auth login`, or set HF_TOKEN. {advice}")
        self.repo_id, self.repo_type, self.private, self.advice = repo_id, repo_type, private, advice
        self.token = str(token)
        self.api = HfApi(token=self.token)

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except IHTError:
            raise
        except Exception as error:  # the client raises its transport's errors, and bare RuntimeErrors
            raise IHTError(f"Cannot push to {self.repo_id}: {_cause(error)}. {self.advice}") from error

    def check_visibility(self) -> None:
        """Visibility is never changed: a repository's history may hold other graphs."""
        is_private = self.api.repo_info(self.repo_id, repo_type=self.repo_type).private
        if self.private and not is_private:
            raise IHTError(
                f"{self.repo_id} is public, so anyone could download the graph. Choose another name, or "
                "publish on purpose with `iht push --public` (private=False in Python)."
            )
        if is_private and not self.private:
            raise IHTError(
                f"{self.repo_id} is private, and making it public would publish its earlier commits too. "
                "Choose another name, push privately, or first make it public in its settings on the Hub."
            )

    def create(self) -> str:
        """Makes the repository if there is none, completes `repo_id` with its owner, and returns its URL."""
        with self.explaining_failures():
            url = self.api.create_repo(
                self.repo_id, repo_type=self.repo_type, private=self.private, exist_ok=True
            )
            self.repo_id = url.repo_id
            self.check_visibility()  # `private` has no effect on a repository that exists
        return str(url)

    def upload(
        self, files: Files, revision: str | None = None, create_pr: bool = False
    ) -> list[CommitOperationAdd]:
        """Streams the big files, which no one sees before `commit`. None is read from the disk afterwards."""
        for name, content in files.items():
            if isinstance(content, bytes) and self.token.encode() in content:
                raise IHTError(f"{name} holds your Hub token. Take it out before you push.")
        logger.info(self._announcement(files))
        with self.explaining_failures():
            if revision and not create_pr and not revision.startswith("refs/pr/"):
                self.api.create_branch(self.repo_id, repo_type=self.repo_type, branch=revision, exist_ok=True)
            additions = [CommitOperationAdd(name, content) for name, content in files.items()]
            self.api.preupload_lfs_files(
                self.repo_id, additions, repo_type=self.repo_type, revision=revision, create_pr=create_pr
            )
            for addition in additions:  # the client empties those that it has sent
                if isinstance(addition.path_or_fileobj, str):
                    addition.path_or_fileobj = Path(addition.path_or_fileobj).read_bytes()
        return additions

    def commit(
        self,
        additions: Sequence[CommitOperationAdd],
        replaces: Collection[str],
        revision: str | None = None,
        create_pr: bool = False,
        **message: Any,
    ) -> CommitInfo:
        """Adds what `upload` returned, and deletes the rest of `replaces`."""
        where: dict[str, Any] = {"repo_id": self.repo_id, "repo_type": self.repo_type, "revision": revision}
        with self.explaining_failures():
            head: Any = self.api.repo_info(**where)
            present = {file.rfilename for file in head.siblings or ()}
            stale = present.intersection(replaces) - {addition.path_in_repo for addition in additions}
            return self.api.create_commit(
                **where,
                **message,
                operations=[*additions, *map(CommitOperationDelete, sorted(stale))],
                create_pr=create_pr,
                parent_commit=head.sha,  # or a push in between could leave a mix of two models
            )

    def _announcement(self, files: Files) -> str:
        sizes = {name: size_of(content) for name, content in files.items()}
        owner = self.repo_id.split("/")[0]
        audience = (
            f"It is private: only {owner} (or its members, for an organization) can see it."
            if self.private
            else "It is public: anyone can download it."
        )
        return "\n".join(
            [
                f"Uploading {len(sizes)} files, {_in_bytes(sum(sizes.values()))}, to {self.repo_id}:",
                *(f"  {_in_bytes(size):>8}  {name}" for name, size in sorted(sizes.items())),
                f"They hold the whole graph: ids, names, descriptions, edges, held-out ones too. {audience}",
            ]
        )


def size_of(content: Path | bytes) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def checkpoint_files(folder: Path, origin: str | Path, token: str) -> Files:
    """All that goes up: what the model in `folder` loads from, and `origin`'s card and record if they fit.

    Of a safetensors file only the header is read, which is checked against the file's length.
    """
    with _reading(folder / CONFIG_FILE) as path:
        config = json.loads(path.read_bytes())
        if "graph_fingerprint" not in config:
            raise IHTError(f"{folder} holds a model that is no link predictor.")
        names = data_files(config) | code_files(config, folder)
    if names.issuperset(TOKENIZER_FILES):
        names.update(name for name in TOKENIZER_EXTRAS if (folder / name).exists())
    files = {name: _checked(folder / name, config["graph_fingerprint"]) for name in sorted(names)}
    story = card_and_record(origin, config.get("model_fingerprint"), token)
    if not story:
        logger.info("No card describes these very weights, so a plain one goes up, with no figures.")
    return files | {CARD_FILE: PLAIN_CARD.encode()} | story


def addressed(files: Mapping[str, Any], repo_id: str, tags: Sequence[str] = ()) -> Files:
    """Has the card's snippet load `repo_id`. Without new `tags`, no other byte of the card changes."""
    text = SOURCE_LINE.sub(f'path_or_repo = "{repo_id}"', files[CARD_FILE].decode())
    if tags:
        card = ModelCard(text)
        card.data["tags"] = list(dict.fromkeys([*card.data.get("tags", []), *tags]))
        text = str(card)
    return {**files, CARD_FILE: text.encode()}


def _checked(path: Path, graph_fingerprint: str) -> Path | bytes:
    with _reading(path):
        if path.suffix == ".safetensors":
            with safe_open(path, framework="numpy") as file:
                if path.name != WEIGHTS_FILE and (file.metadata() or {}).get("graph") != graph_fingerprint:
                    raise IHTError(f"{path} belongs to another graph than the model beside it.")
            return path
        content = path.read_bytes()
        if path.suffix == ".py":
            ast.parse(content)
        elif path.name.endswith("config.json"):
            portable = json.loads(content, object_hook=_without_local_settings)
            if portable != json.loads(content):
                return json.dumps(portable, indent=2).encode()
        else:
            json.loads(content)
        return content


def _without_local_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A tokenizer saves the keywords that it was loaded with, and those that its own source had saved."""
    return {name: value for name, value in settings.items() if not LOCAL_SETTING.fullmatch(name)}


def card_and_record(origin: str | Path, model_fingerprint: str | None, token: str | None) -> dict[str, bytes]:
    """Nothing, if they tell of another model. A card with no mark is the user's, about the model near it."""
    found, described = {}, None
    for name in (CONFIG_FILE, RECORD_FILE, CARD_FILE) if origin else ():
        try:
            path = Path(locate(origin, name, {"token": token}))
        except IHTError:
            continue
        with _reading(path):
            found[name] = content = path.read_bytes()
            if name == CARD_FILE:
                described = next(iter(CARD_MARK.findall(content.decode())), described)
            else:
                described = json.loads(content).get("model_fingerprint", described)
    found.pop(CONFIG_FILE, None)
    return found if CARD_FILE in found and described == model_fingerprint else {}


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except IHTError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SyntaxError, SafetensorError) as error:
        raise IHTError(f"{path} is missing, cut off or damaged ({error}). Nothing was uploaded.") from error


def _cause(error: BaseException) -> str:
    while not isinstance(error, HfHubHTTPError):
        if error.__cause__ is None:
            return str(error).strip().rstrip(".") or type(error).__name__
        error = error.__cause__
    status = error.response.status_code
    reason = (error.server_message or error.response.reason_phrase).strip().rstrip(".")
    hints = {401: "rejected the token", 403: "refused permission"}
    return f"the Hub {hints.get(status, 'answered with an error')} ({status}, {reason})"


def _in_bytes(size: int) -> str:
    return tqdm.format_sizeof(size, "B") if size >= 1000 else f"{size}B"


class PushesToHub(PreTrainedModel):
    """Replaces the stock `push_to_hub`, which loses the card and writes to public repositories."""

    def model_fingerprint(self) -> str:
        """Changes with the weights, the settings or the graph. It ties a card's figures to their model."""
        stock = {field.name for field in fields(PreTrainedConfig)}
        values = {
            field.name: plain(getattr(self.config, field.name))
            for field in fields(self.config)
            if field.name in ALWAYS_IN_FINGERPRINT
            or (
                field.name not in stock | NEVER_IN_FINGERPRINT
                and getattr(self.config, field.name) != field.default
            )
        }
        settings = json.dumps(values, sort_keys=True)
        return fingerprint(f"{settings} {self.graph.fingerprint}", self.parameters())

    def save_pretrained(self, save_directory: str | Path, *args: Any, **kwargs: Any) -> None:
        self.config.model_fingerprint = self.model_fingerprint()  # so that `iht push` need not load the model
        super().save_pretrained(save_directory, *args, **kwargs)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = True,
        token: str | bool | None = None,
        commit_message: str | None = None,
        commit_description: str | None = None,
        revision: str | None = None,
        create_pr: bool = False,
        tags: str | list[str] | None = None,
        max_shard_size: int | str | None = None,
    ) -> CommitInfo:
        """Uploads the model and its whole graph. Only `private=False` ever writes to a public repository.

        The card and record of the checkpoint that it was loaded from go along, unless it has changed since.
        `max_shard_size` has no effect, since the weights are always one file.
        """
        advice = f"The model is untouched. To try again, call push_to_hub({repo_id!r}) as before."
        destination = Destination(repo_id, "model", private is not False, advice, token)
        destination.create()
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            files = checkpoint_files(Path(folder), self.name_or_path, destination.token)
            tags = [*(self.model_tags or ()), *([tags] if isinstance(tags, str) else tags or ())]
            return destination.commit(
                destination.upload(addressed(files, destination.repo_id, tags), revision, create_pr),
                MODEL_FILES,
                revision,
                create_pr,
                commit_message=commit_message or "Upload model",
                commit_description=commit_description,
            )
