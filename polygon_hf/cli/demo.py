"""polygon demo"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from polygon_hf.cli.parsing import Parser
from polygon_hf.text import demo_corpus

SENTENCES, TEST_SENTENCES = 4000, 200


def main(arguments: Sequence[str]) -> None:
    parser = Parser("demo", epilog="Options of `polygon train` are passed on.")
    parser.add_argument("--output_dir", metavar="RUN", help="Keep the model here.")
    args, others = parser.parse_known_args(arguments)
    print(
        "This demo trains on synthetic text from a small grammar. No sentence has a translation in the training text."
    )
    print("Its scores show that the method works, and say nothing about real text.", flush=True)

    from polygon_hf.cli.configuration import training_settings
    from polygon_hf.cli.train import train
    from polygon_hf.inference.translator import Translator

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mono, test = demo_corpus.write(folder, SENTENCES, TEST_SENTENCES)
        run = args.output_dir or str(folder / "run")
        settings = {"mono": mono, "test": test, "output_dir": run, "cache_dir": str(folder / "cache")}
        settings |= {"test_name": "synthetic demo sentences", "max_steps": 900, "max_minutes": 4, "eval_steps": 0.25}
        record = train(settings | training_settings(others))
        translator, (source, *targets) = Translator(run), record.languages
        print("\nUnseen sentences:")
        for sentence in (folder / f"test.{source}").read_text("utf-8").splitlines()[:3]:
            print(f"\n  {source}  {sentence}")
            for target in targets:
                print(f"  {target}  {translator.translate(sentence, source, target)}")
    if not args.output_dir:
        print("\nThe model was temporary. Pass --output_dir to keep it.")
