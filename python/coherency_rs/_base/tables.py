"""The tables in which a search records its stages."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

#: A structured array of floats: `table["x"]` is a column, and `len(table)` what the stage kept.
Table: TypeAlias = NDArray[Any]


def has_column(table: Table, column: str) -> bool:
    return column in (table.dtype.names or ())
