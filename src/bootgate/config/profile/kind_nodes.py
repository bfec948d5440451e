"""The nodes that a `kindConfig` lists, as the profile's own."""

from pydantic import ValidationError

from bootgate.config import userfile
from bootgate.config.profile.model import NodeSpec, Profile
from bootgate.core.errors import UsageError


def adopt(profile: Profile) -> Profile:
    file = profile.kind_config
    documents = userfile.read_documents(file) if file else []
    listed = documents[0].get("nodes") if documents else None
    if not (file and listed):
        return profile
    if not (isinstance(listed, list) and all(isinstance(node, dict) for node in listed)):
        raise UsageError(f"{file}: `nodes` is a list of `role: ...` entries")
    if profile.nodes:
        if any(node.get("image") for node in listed):
            raise UsageError(f"{file}: the profile has `nodes` too; name the images in one of them")
        return profile
    keys = {key: getattr(profile, key) for key in profile.model_fields_set}
    try:
        nodes = [
            NodeSpec.model_validate(
                {"role": node.get("role", "control-plane"), "image": node.get("image") or None},
                context={"folder": file.parent},
            )
            for node in listed
        ]
        if len({node.image for node in nodes}) == 1:
            # One image on every node is the cluster's, which --image and the gate replace.
            keys["image"] = profile.image or (None if profile.kubernetes else nodes[0].image)
            nodes = [NodeSpec(role=node.role) for node in nodes]
        return Profile.model_validate(keys | {"nodes": nodes})
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem.get("ctx", {}).get("error", problem["msg"])
        raise UsageError(f"{file}: its nodes do not fit the profile: {cause}") from None
