"""Memory, Ctrl-C and the GIL, each in a process of its own."""

import pytest
import torch

from support import run_python
from timing import in_a_fresh_process, peak_megabytes
from toporeg import dtm, weighted_rips_pd0

INTERRUPTED = """
import os, signal, threading, torch, toporeg
torch.set_num_threads({threads})
x = torch.rand({shape}, requires_grad=True)
{setup}
# This thread needs the GIL. The work would take many minutes, and the alarm would end it.
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
signal.alarm(60)
try:
    {work}
except KeyboardInterrupt:
    print("interrupted;", toporeg.rips_pd0(torch.tensor([[0.0], [2]])).deaths[1].item())
"""

BACKWARD = """
class Slow(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.sum())
    backward = staticmethod(lambda context, slope: toporeg.dtm(x, x, 0.001))
"""


@pytest.mark.parametrize(
    ("threads", "shape", "setup", "work"),
    [
        (1, (500_000, 64), "", "toporeg.rips_pd0(x)"),
        (2, (2, 400_000, 64), "", "toporeg.rips_pd0(x)"),
        (2, (500_000, 64), BACKWARD, "Slow.apply(x).backward()"),
    ],
    ids=["one thread", "two threads", "backward"],
)
def test_ctrl_c_ends_a_long_call_that_does_not_hold_the_gil(threads, shape, setup, work):
    script = INTERRUPTED.format(threads=threads, shape=shape, setup=setup, work=work)
    result = run_python("-c", script)
    assert result.stdout == "interrupted; 2.0\n", result.stderr


def megabytes_for_a_weighted_diagram():
    # Few true dimensions make it quick; they change nothing that is allocated.
    points = (torch.rand(50_000, 2) @ torch.rand(2, 128)).requires_grad_()
    torch.set_num_threads(2)
    return peak_megabytes(
        lambda: weighted_rips_pd0(points, dtm(points, points, 0.001)).lifetimes.sum().backward()
    )


def test_memory_is_proportional_to_the_input():
    assert 25 < in_a_fresh_process(megabytes_for_a_weighted_diagram) < 300
