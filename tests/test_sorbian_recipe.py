"""The Sorbian recipe, on made-up files that have upstream's names. A sentence is its language and a meaning."""

import gzip
import io
import tarfile
from itertools import combinations
from random import Random

import common
import pytest
import sorbian


def lines(code, meanings):
    return "".join(f"{code} {meaning}\n" for meaning in meanings).encode()


def meanings(path):
    codes, found = zip(*(line.split() for line in path.read_text("utf-8").splitlines()), strict=True)
    assert set(codes) == {path.suffix[1:]}
    return [int(meaning) for meaning in found]


@pytest.fixture
def upstream(tmp_path):
    folder, random = tmp_path / "upstream", Random(0)
    folder.mkdir()
    parallel = {
        "train.hsb-de": (("de", "hsb"), random.choices(range(300), k=200)),
        "train2021.hsb-de": (("de", "hsb"), random.choices(range(300), k=200)),
        "40194_train_dsb_de": (("de", "dsb"), range(300)),
        "train_dsb_hsb_62564": (("hsb", "dsb"), range(300)),
    }
    for stem, (codes, content) in parallel.items():
        for code in codes:
            (folder / f"{stem}.{code}.gz").write_bytes(gzip.compress(lines(code, content)))
    for name, content in zip(sorbian.LOWER_SORBIAN, (range(350), range(340, 400)), strict=True):
        (folder / name).write_bytes(gzip.compress(lines("dsb", content)))
    for i, (codes, (archive, *stems)) in enumerate(sorbian.EVALUATION.items()):
        with tarfile.open(folder / archive, "w:gz") as tar:
            for start, stem in zip((20 * i, 20 * i + 10), stems, strict=True):
                for code in codes:
                    content = lines(code, range(start, start + 10))
                    member = tarfile.TarInfo(f"{'inner/' * i}{stem}.{code}")
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
    return folder


def test_no_training_text_holds_a_translation_or_a_test_line(upstream, tmp_path, monkeypatch):
    data, calls = tmp_path / "data", []
    monkeypatch.setattr(common.cli, "main", calls.append)
    sorbian.main(["--source", str(upstream), "--data_dir", str(data), "--languages", "dsb", "de", "hsb", "--seed", "1"])
    train = {code: meanings(data / f"train.{code}") for code in sorbian.LANGUAGES}
    assert all(len(found) == len(set(found)) > 50 for found in train.values())
    assert not any(set(a) & set(b) for a, b in combinations(train.values(), 2))
    assert set(range(300, 400)) <= set(train["dsb"])
    aligned = {code: meanings(data / "aligned" / f"train.{code}") for code in ("de", "hsb")}
    assert aligned["de"] == aligned["hsb"]
    held_out = list(data.glob("*-*/*"))
    assert len(held_out) == 12
    for path in held_out:
        assert not set(meanings(path)) & {*train[path.suffix[1:]], *aligned.get(path.suffix[1:], ())}
    assert meanings(data / "de-dsb" / "test.de") == meanings(data / "de-dsb" / "test.dsb") == list(range(30, 40))
    (command,) = calls
    assert command[:3] == ["train", "--mono", f"dsb={data / 'train.dsb'}"] and command[-2:] == ["--seed", "1"]
    for pair in sorbian.EVALUATION:
        files = (f"{code}={data / '-'.join(pair) / 'test'}.{code}" for code in pair)
        assert f"--test {' '.join(files)}" in " ".join(command)


def test_an_archive_with_other_files_is_named(upstream, tmp_path, capsys):
    (upstream / "devtest.dsb-de.tgz").replace(upstream / "devtest.tar.gz")
    with pytest.raises(SystemExit, match="2"):
        sorbian.main(["--source", str(upstream), "--data_dir", str(tmp_path / "data"), "--prepare_only"])
    assert "devtest.tar.gz lacks devel.hsb-de.de. It holds devel.dsb-de.de" in capsys.readouterr().err
