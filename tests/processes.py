"""Real processes that start at once, being forked from one that has imported the package."""

import gc
import multiprocessing
import os
import socket
import traceback

import torch

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        *(
            "modeling_iht.training.run",
            "modeling_iht.kernels.subgraphs",
            "modeling_iht.kernels.paths",
            "modeling_iht.evaluation.link_prediction",
        ),
        *(
            "hypothesis",
            "pytest",
            "torch._dynamo",
            "torch._inductor.config",
            "transformers.models.bert.modeling_bert",
        ),
    ]
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def on_ranks(count, function, *arguments, **options):
    """What `function` returns or raises on each of `count` CPU ranks. A rank that was killed gives None."""
    port, pipes = free_port(), [CONTEXT.Pipe(duplex=False) for _ in range(count)]
    workers = [
        CONTEXT.Process(
            target=_rank, args=(rank, count, port, end, function, arguments, options), daemon=True
        )
        for rank, (_, end) in enumerate(pipes)
    ]
    for worker, (_, end) in zip(workers, pipes, strict=True):
        worker.start()
        end.close()
    try:
        return [_outcome(pipe) for pipe, _ in pipes]
    finally:
        for worker in workers:
            worker.kill()


def _outcome(pipe):
    assert pipe.poll(200), "a rank hangs"
    try:
        return pipe.recv()
    except EOFError:
        return None


def _rank(rank, count, port, pipe, function, arguments, options):
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    place |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "OMP_NUM_THREADS": 1}
    os.environ.update({name: str(value) for name, value in place.items()})
    torch.set_num_threads(1)
    gc.freeze()
    try:
        pipe.send(function(*arguments, **options))
    except BaseException as error:
        traceback.print_exc()
        pipe.send(error)
