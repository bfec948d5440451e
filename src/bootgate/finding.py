"""A named cause: what diagnosis gives, and what reports show."""

from pydantic import BaseModel


class Finding(BaseModel):
    id: str
    node: str | None = None
    summary: str
    evidence: list[str] = []
    fix: str = ""
    layer: str = ""
    # The id of the finding that this one merely follows from.
    consequence_of: str | None = None
    # True when waiting cannot mend it, so that a run may stop at once.
    permanent: bool = False
