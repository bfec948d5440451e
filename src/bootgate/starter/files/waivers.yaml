# `bootgate accept` adds to this list, and `bootgate promote` drops what is used up.
waivers:
