"""For a reviewer: why each rule's safe fixes are right, and what to look at. A fix's own notes add the particulars."""

from __future__ import annotations

from typing import NamedTuple


class Assurance(NamedTuple):
    why_right: str
    check: str


ASSURANCES = {
    "queue-pipeline": Assurance(
        "Each stage of the queue pipeline has its `tf.data` counterpart, so its consumers get the same structure, "
        "dtypes, static shapes, epochs, remainder and end of input.",
        "`tfmigrate verify` compares the old and new batches on your own data. Compare batches, not losses: under a "
        "graph seed the initial weights change too.",
    ),
    "queue-runners": Assurance(
        "No queue is left in the programs that run this code, so it would start no threads.",
        "No code outside this repository adds a queue to the same graph.",
    ),
    "load-outside-function": Assurance(
        "Python loading cannot run while a step is traced. The callers now do it, and the step stays compiled.",
        "The step's arguments have changed, so no caller may be outside this repository.",
    ),
    "hoist-assign": Assurance(
        "One assign, built once, stores the same values at the same points of the loop. The graph stops growing.",
        "The variable is the same one on every pass.",
    ),
    "hoist-op": Assurance(
        "Nothing that these nodes are built from changes in the loop, so one copy computes what each new copy did.",
        "Nothing looks the copies up by name.",
    ),
    "merge-runs": Assurance(
        "The runs use one session and the same feed, and nothing between them changes what they read.",
        "The fetches fit in memory together.",
    ),
    "init-local-variables": Assurance(
        "These variables were never initialised, so their first use failed.",
        "A metric now counts from this point on. Initialise it again wherever it should start afresh.",
    ),
    "flush-summaries": Assurance(
        "A flush only puts on disk the points that the program has already written.",
        "It comes after the last write.",
    ),
    "unwrap-py-func": Assurance(
        "The function uses only TensorFlow ops, so tracing it computes what calling it through Python did.",
        "The elements may now have static shapes, which later code will see.",
    ),
    "map-signature": Assurance(
        "The map function did not fit the dataset's elements, so the pipeline could not work as written.",
        "The components and shapes are the ones that were meant.",
    ),
    "keras-raw-op": Assurance(
        "Inside a layer, the same ops run on each batch, and not once on a symbolic tensor.",
        "The model still saves and loads as you need.",
    ),
    "vectorize-parse": Assurance(
        "Every step of the map works on a batch as it did on one record, so the batches hold the same values.",
        "A malformed record now fails with its whole batch.",
    ),
    "expose-dataset": Assurance(
        "The old function stays as a wrapper around the new one, so no caller changes.",
        "An endless dataset needs `steps_per_epoch` in `model.fit`.",
    ),
    "compat-v1": Assurance(
        "`compat.v1` with version 2 behaviour turned off is the old API, on TensorFlow 1.15 and on 2.",
        "`tfmigrate check --select tf2-blocker` lists what still stands in the way.",
    ),
}
