"""polygon serve"""

import logging
import os
import re
from collections.abc import Sequence
from importlib.util import find_spec

from polygon_hf.cli.parsing import Parser
from polygon_hf.cli.translate import add_model_options, load_translator
from polygon_hf.errors import PolygonError

logger = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    parser = Parser("serve")
    add_model_options(parser)
    parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets other machines in. Default: 127.0.0.1.")
    parser.add_argument("--port", type=int, default=5000, help="0 takes any that is free. Default: 5000.")
    parser.add_argument(
        "--api_key",
        "--api-key",
        default=os.environ.get("POLYGON_API_KEY"),
        metavar="KEY",
        help="Translate only for clients that send this. Default: $POLYGON_API_KEY, or none.",
    )
    parser.add_argument(
        "--allow_origin",
        "--allow-origin",
        nargs="+",
        action="extend",
        default=[],
        metavar="URL",
        help="A site whose pages may call the server, or the address of a proxy in front of it.",
    )
    args = parser.parse(arguments)
    origins = [origin.lower().rstrip("/") for origin in args.allow_origin]
    if not all(re.fullmatch(r"\*|[a-z-]+://[^/]+", origin) for origin in origins):
        raise PolygonError("--allow_origin takes a scheme and a host, as in https://example.org.")
    if args.api_key == "":
        raise PolygonError("The API key is empty, and would let everyone in. Give one, or leave it out.")
    if not all(map(find_spec, ("starlette", "uvicorn", "python_multipart"))):
        raise PolygonError("Serving needs the extra `serve`. In the project's folder: pip install '.[serve]'")

    from polygon_hf.model.loading import locate
    from polygon_hf.serving.app import create_app, create_server, listen
    from polygon_hf.serving.description import read_scores
    from polygon_hf.serving.guard import is_loopback

    with listen(args.host, args.port) as listener:
        args.model = locate(args.model)
        translator = load_translator(args)
        for path in translator.glossary.undirected if translator.glossary else ():
            pair = "-".join(translator.languages[:2])
            raise PolygonError(f"A server translates each way, so name the glossary's languages, as in {pair}={path}.")
        app = create_app(translator, read_scores(args.model), args.host, args.api_key, origins)
        if not (args.api_key or is_loopback(args.host)):
            logger.warning("Anyone who can reach this machine may use the model. --api_key restricts that.")
        host = f"[{args.host}]" if ":" in args.host else args.host
        print(f"Serving at http://{host}:{listener.getsockname()[1]}  (Ctrl+C stops)", flush=True)
        create_server(app).run([listener])
