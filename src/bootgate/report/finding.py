"""A named cause: what diagnosis gives, and what reports show."""

from pydantic import BaseModel

# The id of the finding that says only that no cause was found.
UNKNOWN = "unknown"


class Finding(BaseModel):
    id: str
    node: str | None = None
    summary: str
    evidence: list[str] = []
    fix: str = ""
    layer: str = ""
    # The id of the finding that this one merely follows from.
    consequence_of: str | None = None
    # True when waiting cannot fix it, so that a run may stop at once.
    permanent: bool = False
    # True when the rest of the cluster can work in spite of it, so that no run stops for it.
    aside: bool = False
    # True when it only says what is wrong, and its cause may lie elsewhere.
    symptom: bool = False

    def __str__(self) -> str:
        return f"{self.id}{f' on {self.node}' if self.node else ''}: {self.summary}"

    @property
    def is_cause(self) -> bool:
        return not (self.symptom or self.consequence_of or self.id == UNKNOWN)

    @property
    def ends_the_wait(self) -> bool:
        return self.permanent and not (self.aside or self.consequence_of)
