"""One picture of a run, and its search: the unit of work here and on a cluster."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from coherency_rs._io.pictures import Picture, path_of, read_pixels
from coherency_rs._io.video import Frame
from coherency_rs._search.query import Query
from coherency_rs._search.search import Scene, search
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.detections import Detections
from coherency_rs.errors import CoherencyError, memory_errors

Result: TypeAlias = Detections | CoherencyError


@dataclass(frozen=True)
class Item:
    """One picture of a run, or the reason that it cannot be searched."""

    picture: Picture | CoherencyError
    #: What errors call it.
    label: str
    source: str | None = None
    frame: int | None = None
    time: float | None = None

    @classmethod
    def of(cls, number: int, picture: Picture | CoherencyError) -> "Item":
        if isinstance(picture, Frame):
            label = f"{picture.source}, frame {picture.number}"
            return cls(picture, label, picture.source, picture.number, picture.time)
        source = path_of(picture)
        return cls(picture, source or f"picture {number}", source)

    def is_borrowed(self) -> bool:
        """Whether its maker may write the next picture over it, as a camera's driver does."""
        return self.source is None

    def decoded(self) -> "Item":
        """The same item, with pixels or an error for its picture."""
        if isinstance(self.picture, CoherencyError):
            return self
        try:
            with memory_errors(self.label):
                return replace(self, picture=read_pixels(self.picture, self.label))
        except CoherencyError as error:
            return replace(self, picture=bare(error))

    def search(self, snapshot: Snapshot, query: Query) -> Result:
        if isinstance(self.picture, CoherencyError):
            return self.picture
        try:
            with memory_errors(self.label):
                scene = Scene.read(self.picture, query.region, self.label)
                found = search(snapshot, scene, query).detections
        except CoherencyError as error:
            return bare(error)
        return replace(found, source=self.source, frame=self.frame, time=self.time)


def bare(error: CoherencyError) -> CoherencyError:
    """The error without its traceback, whose frames would keep the picture in memory."""
    return type(error)(*error.args)
