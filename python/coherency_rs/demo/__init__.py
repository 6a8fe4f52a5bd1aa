"""A few objects and a cluttered desk, drawn in code so that the demo needs no files."""

from coherency_rs.demo.desk import desk
from coherency_rs.demo.things import objects

__all__ = ["desk", "objects"]
