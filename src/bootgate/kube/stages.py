"""The states of bootstrap, in the order that a cluster walks through them."""

from typing import Literal, get_args

Stage = Literal["standalone", "no-pod-cidr", "no-cni", "networked"]
STAGES: tuple[Stage, ...] = get_args(Stage)


def rank(stage: Stage | None) -> int:
    return -1 if stage is None else STAGES.index(stage)
