"""Forms, compounds, spelling, words with no counterpart, word order, and scripts without spaces."""

from collections import Counter
from itertools import chain, product
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from running import trainer_of
from scipy import sparse

from polygon_hf.bootstrap.evidence.spelling import Respeller
from polygon_hf.bootstrap.families import ALONE, Families, find_heads
from polygon_hf.bootstrap.induction import by_counts
from polygon_hf.bootstrap.lexicon import Lexicon, Words
from polygon_hf.bootstrap.unknown import UnknownWords
from polygon_hf.bootstrap.vocabulary import Vocabulary
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.inference.segments import Segmenter
from polygon_hf.text.splitting import WordSplitter
from polygon_hf.text.tokenizer import Codec
from polygon_hf.text.words import PLACEHOLDERS
from polygon_hf.training.variety import RareWords


def invent(random, count, syllables=3):
    words = set()
    while len(words) < count:
        words.add("".join(random.choice("bdgklmnprstv") + random.choice("aeiou") for _ in range(syllables)))
    return random.sample(sorted(words), count)


def lexicon_of(**texts):
    families = {code: Families.build(Vocabulary.build(sentences), 8000) for code, sentences in texts.items()}
    return by_counts(families, [], 0, False)


@pytest.fixture(scope="module")
def grammar():
    """Draws sentences in which each word has its own few likely successors."""
    random = Random(0)
    words = invent(random, 150)
    successors = {word: random.sample(words, 5) for word in words}

    def draw(count):
        sentences = [[random.choice(words)] for _ in range(count)]
        for sentence, _ in product(sentences, range(7)):
            sentence.append(random.choice(successors[sentence[-1]]))
        return sentences

    return SimpleNamespace(words=words, draw=draw)


def lines(sentences):
    return [" ".join(sentence) for sentence in sentences]


def test_forms_join_by_the_endings_that_the_text_shows():
    stems = invent(Random(0), ALONE + 60)
    words = [*stems[:ALONE], *(stem + ending for ending in ("s", "my", "ch") for stem in stems[ALONE:])]
    heads = find_heads([*words, stems[-1] + "xy"]).tolist()
    assert heads[:ALONE] == list(range(ALONE))
    assert heads[ALONE:-1] == 3 * list(range(ALONE, ALONE + 60))
    assert heads[-1] == len(words)  # no other stem takes that ending


def test_changes_of_letters_are_learnt_with_their_contexts():
    def relative(word):
        return word.replace("g", "h").removesuffix("a") + "ow" * word.endswith("a")

    words = invent(Random(0), 700)
    respell = Respeller.learn((word, relative(word)) for word in words[:600])
    assert sum(word == relative(word) for word in words[600:]) < 70
    assert sum(respell(word) == relative(word) for word in words[600:]) >= 90


def test_between_relatives_an_unseen_word_is_respelt_and_a_name_is_not(grammar, tmp_path):
    theirs = [line.replace("g", "h") for line in lines(grammar.draw(1500))]
    lexicon_of(xx=lines(grammar.draw(1500)), yy=theirs).save(tmp_path)
    word = next(word for word in grammar.words if "g" in word)
    found = WordByWord(Lexicon.load(tmp_path)).translate([f"{word} tugogi Vagabo"], "xx", "yy")
    assert found == [f"{word.replace('g', 'h')} tuhohi Vagabo"]


def test_rare_and_new_words_take_the_places_of_words_with_their_endings():
    forms = ["\n", "common", "pennon", "ribbon", "Gibbon", "badger"]
    rare = RareWords(Words(forms, np.array([99, 99, 1, 2, 1, 1]), np.arange(6), sparse.csr_array((6, 6))))
    random = Random(0)
    found = Counter(rare.put_into("Simon saw a common thing on it.", random) for _ in range(400))
    words = ["common", "pennon", "ribbon", "penbon", "ribnon"]
    assert set(found) == {f"Simon saw a {word} thing on it." for word in words}
    assert 270 < found["Simon saw a common thing on it."] < 330


def test_between_relatives_the_lexicon_keeps_more_sentences_and_teaches_no_copying(grammar, tiny, tmp_path):
    """Only a name may stand in a source as it does in the target."""
    rare = [[word] for word in invent(Random(1), 300, 4)]
    for code, letter in (("en", "g"), ("fr", "h")):
        sentences = lines(grammar.draw(1500) + rare)
        (tmp_path / code).write_text("\n".join(sentences).replace("g", letter), "utf-8")
    options = ["--warm_start", 0.2, "--name_rate", 1, "--per_device_train_batch_size", 100]
    arguments = tiny(*options)
    arguments[1:3] = [f"{code}={tmp_path / code}" for code in ("en", "fr")]
    trainer = trainer_of(arguments)
    terms = [term for _ in range(8) for term in trainer.feed.next(0.5)]
    rows = Counter(term.objective for term in terms for _ in term.examples)
    assert rows["warm_start"] > 1.5 * rows["back_translation"] > 0
    assert sorted(trainer.marian.config.relatives) == [["en", "fr"], ["fr", "en"]]

    warm = [example.rows[0] for term in terms if term.objective == "warm_start" for example in term.examples]
    targets = trainer.codec.decode([target for source, target in warm if source[0] == trainer.codec.tag("en")])
    words = {word for target in targets for word in target.split()[1:]}
    assert any("h" in word for word in words if word.istitle())
    assert not any("h" in word for word in words if word.islower())
    assert any("g" in word and word not in (tmp_path / "en").read_text("utf-8") for word in words if word.islower())


@pytest.mark.parametrize(("singles", "share", "noised"), [(0, 0.25, True), (400, 0.5, False)])
def test_where_few_words_are_rare_noise_comes_at_once_and_the_model_takes_over_more(
    singles, share, noised, tiny, tmp_path
):
    arguments = tiny(
        "--warm_start", 0.5, "--word_drop", 0.9, "--fragment_rate", 0.2, "--per_device_train_batch_size", 100
    )
    code, path = arguments[1].split("=")
    sentences = Path(path).read_text("utf-8").splitlines()
    for number, word in enumerate(invent(Random(1), singles, 4)):
        sentences[number] = f"{word} {sentences[number]}"
    (tmp_path / code).write_text("\n".join(sentences), "utf-8")
    arguments[1] = f"{code}={tmp_path / code}"
    trainer = trainer_of(arguments)
    terms = [term for _ in range(8) for term in trainer.feed.next(0.5)]
    rows = Counter(term.objective for term in terms for _ in term.examples)
    assert rows["warm_start"] / (rows["warm_start"] + rows["back_translation"]) == pytest.approx(share, abs=0.06)
    warm = [example.rows[0] for term in terms if term.objective == "warm_start" for example in term.examples]
    assert (sum(len(source) for source, _ in warm) < 0.6 * sum(len(target) for _, target in warm)) == noised
    targets = trainer.codec.decode([target for _, target in warm])
    assert sum(target[-1].isalpha() for target in targets) / 800 == pytest.approx(0.5 * 0.2, abs=0.03)


def test_unseen_words_lean_on_known_ones():
    forms = ["\n", "Garten", "Haus", "spielen", "rot"]
    words = Words(forms, np.full(5, 9), np.arange(5), sparse.csr_array((5, 5)))
    resolve = UnknownWords(words, np.ones(5, bool), None).resolve

    def known(word, first=False):
        return [forms[number] if number >= 0 else f"<{text}>" for number, text in resolve(word, first)]

    assert known("spielte") == known("Spielte", first=True) == ["spielen"]
    assert known("Gartenhaus") == known("Gartenshaus") == ["Garten", "Haus"]
    assert known("rot-Zwick") == ["rot", "<Zwick>"]
    assert known("Spieler") == ["<Spieler>"]  # a capital inside a sentence marks a name


@pytest.mark.parametrize(
    "given, read",
    [
        ("Wir spielent im Garten.", "Wir spielen im Garten."),
        ("Wir spielen im Gartens.", "Wir spielen im Garten."),
        ("Wir spielen im Wintergarten.", "Wir spielen im Winter Garten."),
        ("Wintersgartens spielen wir.", "Winter Garten spielen wir."),
        ("Wir spielen im Hauswald.", "Wir spielen im _."),
        ("Wir spielen Winterhaus.", "Wir spielen _."),  # as short as a name
        ("Wir spielen Spielent.", "Wir spielen _."),
        ("Wir spielen im Hausruhigen.", "Wir spielen im _."),  # it does not end with a noun
    ],
)
def test_a_model_reads_known_words_in_place_of_their_other_forms_and_compounds(given, read):
    text = ["Wir spielen im Garten.", "Im Winter spielen wir ruhig im Haus, im Wald."] * 3
    segmenter = Segmenter(Codec.train(text, ["de", "nl"], 2000, whole_words=True), 50, "names", [])
    ((piece,),) = segmenter.split([given], stand_ins=True)
    assert piece.hidden.replace(PLACEHOLDERS[0], "_").replace(" .", ".") == read


def test_a_word_with_no_counterpart_is_dropped_and_put_back(grammar):
    nouns = set(grammar.words[:40])

    def with_articles(sentences):
        return [" ".join(f"ze {word}" if word in nouns else word for word in sentence) for sentence in sentences]

    translator = WordByWord(lexicon_of(xx=with_articles(grammar.draw(2000)), yy=lines(grammar.draw(2000))))
    unseen = grammar.draw(50)
    for source, target, given, right in (
        ("xx", "yy", with_articles(unseen), lines(unseen)),
        ("yy", "xx", lines(unseen), with_articles(unseen)),
    ):
        assert sum(map(str.__eq__, given, right)) < 10
        assert sum(map(str.__eq__, translator.translate(given, source, target), right)) >= 45


def test_neighbours_change_places_where_the_other_language_has_them_so(grammar):
    random = Random(1)
    adjectives = invent(random, 10, syllables=4)
    of_noun = {noun: random.sample(adjectives, 2) for noun in grammar.words[:40]}

    def in_both_orders(count):
        drawn = [
            [
                [word, random.choice(of_noun[word])] if word in of_noun and random.random() < 0.5 else [word]
                for word in s
            ]
            for s in grammar.draw(count)
        ]
        return [lines(chain.from_iterable(group[::step] for group in s) for s in drawn) for step in (1, -1)]

    translator = WordByWord(lexicon_of(xx=in_both_orders(3000)[0], yy=in_both_orders(3000)[1]))
    after, before = in_both_orders(100)
    assert sum(map(str.__eq__, after, before)) < 45
    assert sum(map(str.__eq__, translator.translate(after, "xx", "yy"), before)) >= 90
    assert sum(map(str.__eq__, translator.translate(before, "yy", "xx"), after)) >= 90


def test_unlike_word_order_is_noticed(grammar):
    ours, theirs = lines(grammar.draw(2000)), grammar.draw(2000)
    assert lexicon_of(xx=ours, yy=lines(theirs)).order["xx", "yy"] == 1
    backwards = lexicon_of(xx=ours, yy=lines(sentence[::-1] for sentence in theirs))
    assert backwards.order["xx", "yy"] == 0
    assert sum(map(str.__eq__, WordByWord(backwards).translate(grammar.words, "xx", "yy"), grammar.words)) > 140


def test_words_are_learnt_where_there_are_no_spaces():
    random, signs = Random(0), [chr(0x4E00 + i) for i in range(90)]
    words = ["".join(random.sample(signs, random.choice((2, 3)))) for _ in range(60)]
    sentences = [random.choices(words, k=6) for _ in range(1100)]
    split = WordSplitter.learn(["".join(sentence) for sentence in sentences[:1000]])
    assert sum(split("".join(sentence)) == sentence for sentence in sentences[1000:]) >= 80
    assert split(f"{words[0]}。Plain words, 12{words[1]}") == [words[0], "。", "Plain", "words", ",", "12", words[1]]


def test_a_repeated_word_is_one_token_in_each_of_its_cases(monkeypatch):
    monkeypatch.setattr("polygon_hf.text.tokenizer.PIECES", 60)
    *repeated, once = invent(Random(0), 200)
    sentences = [f"{word.capitalize()} ({word})." for word in repeated] + [once]
    codec = Codec.train(sentences, ["xx"], 1000, whole_words=True)
    assert {len(ids) for ids in codec.encode([*repeated, *map(str.capitalize, repeated)])} == {2}  # with </s>
    assert len(codec.encode([once])[0]) > 2
    assert codec.decode(codec.encode(sentences)) == sentences
    extended = Codec.train(["xyzzy plugh"] * 2, ["yy"], 100, codec)
    assert {len(ids) for ids in extended.encode([*repeated, "xyzzy"])} == {2}
