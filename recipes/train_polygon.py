"""Train under accelerate. Takes the options of `polygon train`.

accelerate launch recipes/train_polygon.py --mono en=a.txt fr=b.txt.gz de=c/ --output_dir RUN
"""

import sys

from polygon_hf.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
