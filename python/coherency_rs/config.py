"""The options of a model."""

import json
from dataclasses import asdict, dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Config:
    """How a model learns and searches. The defaults serve every kind of picture."""

    preset: Literal["default"] = "default"
    #: Detections that score less are left out, unless `detect` is given its own `min_score`.
    min_score: float = 0.5
    #: Multiplies the budgets of a search: more finds a little more, and takes longer.
    effort: float = 1.0

    def to_json(self) -> str:
        """The form that the core reads and the model file keeps."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Config":
        return cls(**json.loads(text))
