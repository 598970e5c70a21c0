"""The pieces that a text's strings are made of, by SentencePiece's unigram model (Kudo 2018)."""

import io
import tempfile
from collections.abc import Mapping
from pathlib import Path

import sentencepiece

Pieces = dict[str, float]  # each with its log-probability
_OWN_PIECES = 3  # SentencePiece puts <unk>, <s> and </s> first


def learn_pieces(counts: Mapping[str, int], size: int, longest: int) -> Pieces:
    """Every character, and longer pieces up to `size` in all. No string may hold a space."""
    model, characters = io.BytesIO(), {character for string in counts for character in string}
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "counts.tsv"
        table.write_text("".join(f"{string}\t{n}\n" for string, n in counts.items()), "utf-8")
        sentencepiece.SentencePieceTrainer.train(
            input=[str(table)],
            input_format="tsv",
            model_writer=model,
            vocab_size=max(size, len(characters) + 1) + _OWN_PIECES,
            hard_vocab_limit=False,
            max_sentencepiece_length=longest,
            character_coverage=1.0,
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            remove_extra_whitespaces=False,
            num_threads=1,  # so that sums have one order
            minloglevel=2,
        )
    learnt = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return {learnt.id_to_piece(i): learnt.get_score(i) for i in range(_OWN_PIECES, len(learnt))}
