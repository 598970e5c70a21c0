"""Uploads a model and its card, and nothing else."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi, get_token

from polygon_hf.errors import PolygonError
from polygon_hf.hub.card import CARD, card_to_upload
from polygon_hf.inference.files import MODEL_FILES
from polygon_hf.record import Record

logger = logging.getLogger(__name__)


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except PolygonError:
        raise
    except Exception as error:  # the client raises the errors of whichever HTTP library it uses
        raise PolygonError(f"{what}: {error}") from None


class Repository:
    """A model repository that we may write to. Making one checks the login and creates it."""

    def __init__(self, repo_id: str, private: bool = True, token: str | None = None, revision: str | None = None):
        if not (token or get_token()):
            raise PolygonError("You are not logged in to the Hub. Run `hf auth login`, or set HF_TOKEN.")
        self.api, self.revision, self.private = HfApi(token=token), revision, private
        with _explained(f"Cannot open {repo_id} on the Hub"):
            self.id = self.api.create_repo(repo_id, private=private, exist_ok=True).repo_id
            if private and not self.api.model_info(self.id).private:
                raise PolygonError(
                    f"{self.id} exists and is public. To publish there, pass --public to `polygon push` "
                    "or --hub_private_repo false to `polygon train`."
                )
            if revision:
                self.api.create_branch(self.id, branch=revision, exist_ok=True)

    def push(self, folder: Path, record: Record, message: str) -> str:
        """One commit with the model's files and a card. Returns its address."""
        with _explained(f"The model is safe in {folder}, but the push to {self.id} failed"):
            files = [CommitOperationAdd(name, folder / name) for name in MODEL_FILES]
            files.append(CommitOperationAdd(CARD, card_to_upload(folder, record, self.id).encode()))
            commit = self.api.create_commit(self.id, files, commit_message=message, revision=self.revision)
        with _explained(f"The model is pushed, but {self.id} could not be made public"):
            if not self.private and self.api.model_info(self.id).private:
                self.api.update_repo_settings(self.id, private=False)
                logger.warning("%s was private, and is now public.", self.id)
        return commit.commit_url
