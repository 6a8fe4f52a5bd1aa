"""What a training set is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from coherency_rs.suite import Scene

from training.data import Objects

#: Starts the name of an instance that nearly matches a learned object, and must not be reported.
DECOY = "~"


@dataclass(frozen=True)
class Group:
    """The objects of one model, and scenes to search for them.

    An instance whose name is not among the objects is a stranger or, after `DECOY`, a near twin.
    """

    objects: Objects
    scenes: Sequence[Scene]
    #: How many turns leave an object as it is, or 0 for a disc. By default 1.
    symmetries: Mapping[str, int] = field(default_factory=dict)
