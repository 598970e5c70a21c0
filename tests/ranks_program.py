"""Trains as one of two ranks, with the options of `polygon train`.

With NODES set, it first forks both ranks, as two nodes of one process each, once for each of that list's
(arguments, signal). They share the imports, and each still ends by the interpreter's usual shutdown.
"""

import atexit
import json
import os
import signal
import socket
import sys
from pathlib import Path


def no_thread_of_gloo_is_left():
    if any("gloo" in name.read_text() for name in Path("/proc/self/task").glob("*/comm")):
        os._exit(9)


def train(arguments, number=0):
    import torch.distributed as dist
    from running import At, trainer_of
    from transformers import TrainerCallback

    from polygon_hf.training.ranks import together

    class Watch(TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            assert args.world_size == 2
            seen, sums = [None, None], [p.double().sum().item() for p in model.parameters()]
            dist.all_gather_object(seen, (sums, trainer.feed.state()["pending"]))
            assert seen[0][0] == seen[1][0] and (not seen[0][1] or seen[0][1] != seen[1][1])

    trainer = trainer_of(arguments, Watch())
    if number and dist.get_rank() == 1:
        trainer.add_callback(At(2, lambda _: signal.raise_signal(number)))
    trainer.train()
    try:
        together(lambda: 1 / dist.get_rank())
    except Exception as error:
        assert "ZeroDivisionError" in repr(error)
    else:
        sys.exit("The other rank's failure did not arrive.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def fork_nodes(arguments, number):
    """The exit codes of both."""
    common = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2"}
    children = []
    for rank in "01":
        if child := os.fork():
            children.append(child)
        else:
            signal.alarm(240)  # a rank that hangs ends itself
            os.environ.update(common, RANK=rank, LOCAL_RANK="0", LOCAL_WORLD_SIZE="1")
            sys.exit(train(arguments, number))
    return [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children]


if __name__ == "__main__":
    atexit.register(no_thread_of_gloo_is_left)  # before any other, so it runs last
    if "NODES" in os.environ:
        import running  # noqa: F401

        print(json.dumps([fork_nodes(*job) for job in json.loads(os.environ["NODES"])]))
    else:
        train(sys.argv[1:])
