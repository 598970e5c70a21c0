"""Plain text: one line out for each line in."""

from polygon_hf.documents.job import Job
from polygon_hf.documents.prose import Translate, translate_plain


def rewrite(text: str, job: Job, translate: Translate) -> str:
    return "\n".join(translate_plain(line, translate) for line in text.split("\n"))
