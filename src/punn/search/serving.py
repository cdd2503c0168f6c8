"""The program that a helper runs: it loads what a fit needs, and then does each task that it is sent."""

import gc
import os
import pickle
import sys

from punn.kernels.loading import load_deep_kernel, load_small_kernels


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # nothing that is printed may get among the replies
    gc.set_threshold(200_000)
    load_small_kernels()
    load_deep_kernel()
    import punn.search.discovery  # noqa: F401

    reply = b""
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        request = pickle.load(sys.stdin.buffer)
        try:
            reply = pickle.dumps(pickle.loads(request)())
        except Exception:  # the caller will do it again, and raise this itself
            reply = b""
