"""Work in a process of its own."""

import gc
import os

from sam_isa_plugins.study.processes import run_apart


class Garbage:
    """Stands for an onnxruntime session, whose destructor would wait in a fork for threads that aren't there."""

    def __init__(self, record):
        self.record, self.itself = record, self

    def __del__(self):
        with self.record.open("a") as file:
            print(os.getpid(), file=file)


def test_the_parents_garbage_is_collected_by_the_parent_alone(tmp_path):
    garbage = Garbage(tmp_path / "collectors")
    gc.collect()  # Now it is in the oldest generation, where it stays until the next full collection.
    del garbage
    run_apart(gc.collect, tmp_path / "log")
    gc.collect()
    assert (tmp_path / "collectors").read_text().split() == [str(os.getpid())]
