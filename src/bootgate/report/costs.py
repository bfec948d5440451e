"""What a node keeps of pods that are gone, and what it uses when idle, as report.json holds it."""

from typing import Annotated

from pydantic import BaseModel, Field

# NaN, or an amount below zero, would pass every comparison.
Amount = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False)]
IDLE_CPU, IDLE_MEMORY = "idle node: processor time", "idle node: memory"
UNITS = {IDLE_CPU: "millicores", IDLE_MEMORY: "MiB"}


class Series(BaseModel):
    """One kind of thing on a node: before the first round, and after each."""

    what: str
    unit: str = ""
    seen: list[Amount]
    # Less what the node cleaned up later, and what it had before and lost.
    kept: list[Amount]
    leaks: bool = False
    examples: list[str] = []

    @property
    def slope(self) -> float:
        """For each round."""
        return (self.kept[-1] - self.kept[0]) / max(1, len(self.kept) - 1)

    def describe(self) -> str:
        more = " ".join(filter(None, (f"{self.slope:.3g}", self.unit)))
        such = f", such as {' and '.join(self.examples)}" if self.examples else ""
        return f"{self.what}: {more} more with each round{such}"


class Rounds(BaseModel):
    node: str
    # In each round.
    pods: int
    series: list[Series]

    @property
    def leaks(self) -> list[Series]:
        return [each for each in self.series if each.leaks]


class Idle(BaseModel):
    # By the names in UNITS, and then by the unit or static pod that uses it.
    uses: dict[str, dict[str, Amount]]
    # The share of that time which other work on the host took.
    lost: Annotated[float, Field(ge=0, le=1)] = 0
    test: str = ""


class Costs(BaseModel):
    # By what became of the pods.
    churn: dict[str, Rounds] = {}
    idle: Idle | None = None

    def __or__(self, other: "Costs") -> "Costs":
        return Costs(churn=self.churn | other.churn, idle=other.idle or self.idle)
