"""How bootgate's own commands start on a node."""

# The programs that bootgate brings, for an image that lacks them.
TOOLBOX = "/opt/bootgate/tools"
# What no process of a container node has. The guard drops the same from the node's first one.
CAPABILITIES = ("SYS_TIME", "AUDIT_CONTROL", "SYS_RAWIO")
# The exit code of a container whose guard failed, before anything of the image's had started.
GUARD_FAILED = 78

_USUAL = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"
# Shell text. The image's own programs are then found with `PATH=$IMAGE_PATH`.
SET_PATH = f'export IMAGE_PATH="$PATH:{_USUAL}"; export PATH="{TOOLBOX}/bin:$IMAGE_PATH"'

_DROPPED = ",".join(f"-{name.lower()}" for name in CAPABILITIES)
# Goes ahead of a command in a container. The engine gives each `exec` every capability anew, and
# the command may well run a program of the image's.
ENTER = (
    *("/bin/sh", "-c"),
    f'{SET_PATH}; exec setpriv --inh-caps={_DROPPED} --bounding-set={_DROPPED} -- "$@"',
    "sh",
)
