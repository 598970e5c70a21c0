"""A translation ends as its source does: a question keeps its mark, and a heading gains no full stop."""

import regex

_ENDING = regex.compile(r"(?r) ?[.!?:;,…。！？：；，、؟।۔]*$")
# Each kind of ending, with the ways to write it. Greek asks with a semicolon.
_KINDS = {"?": "?？؟;", "!": "!！", ":": ":：", "…": "…"}
_WIDE = str.maketrans(".!?:", "。！？：")
_NARROW = str.maketrans("。！？：؟", ".!?:?")
_CHINESE_OR_JAPANESE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]")


def with_ending(translation: str, source: str) -> str:
    if translation[-1] == source[-1] == "." and not source.endswith(".."):
        return translation
    ours, (body, theirs) = _split(source)[1].strip().translate(_NARROW), _split(translation)
    kind = "…" if ours.endswith("...") else ours[-1:]
    if kind in _KINDS:
        asks_in_words = kind == "?" and translation.endswith("か。")
        kept = asks_in_words or any(mark in _KINDS[kind] for mark in theirs.replace("...", "…"))
    elif kind == ".":
        kept = bool(theirs) or " " in source  # a word alone is translated without its full stop
    else:
        kept = theirs.strip() not in (".", "。")
    if kept or not body:
        return translation
    return body + (ours.translate(_WIDE) if _CHINESE_OR_JAPANESE.match(body[-1]) else ours)


def _split(text: str) -> tuple[str, str]:
    ending = _ENDING.search(text)
    assert ending
    return text[: ending.start()], ending[0]
