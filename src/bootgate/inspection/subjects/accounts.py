"""Who can log in to the node or become root: accounts, sudo's rules and sshd's settings."""

import re
from collections.abc import Iterator

from bootgate.inspection.behaviour import secrecy, survey
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    once,
)
from bootgate.machines.qemu import seed
from bootgate.report.behaviour import Area
from bootgate.report.digest import digest

_PASSWD, _SHADOW, _GROUP = "/etc/passwd", "/etc/shadow", "/etc/group"
_SSHD = "/etc/ssh/sshd_config"
_SSH_WORDS = re.compile(r"(prohibit|without)-password|forced-commands-only|none|any|local|remote")
# sshd adds these up. Of any other keyword, the first counts.
_SSH_LISTS = re.compile(r"port|listenaddress|(allow|deny)\w+s|acceptenv|hostkey|subsystem")
_MATCHED_KEYS = re.compile(r"match .*\.(authorizedkeysfile|trustedusercakeys)")
_DEEPEST_INCLUDE = 4
_FOR_EVER = "99999"
# Keyword, value and file.
Setting = tuple[str, str, str]


def _sshd(target: Target, pattern: str = _SSHD, depth: int = 0) -> list[Setting]:
    found = []
    for path, file in survey.texts(target, [pattern]).items():
        within = ""
        for line in survey.lines(file["text"]):
            word, value = [*re.split("[ =]+", line, maxsplit=1), ""][:2]
            if word.lower() == "match":
                within = "" if value.lower() == "all" else f"match {digest('match', value)}."
            elif word.lower() != "include":
                found.append((within + word.lower(), value, path))
            elif depth < _DEEPEST_INCLUDE:
                for each in _paths(value):
                    inner = _sshd(target, each if each[0] == "/" else f"/etc/ssh/{each}", depth + 1)
                    found += [(within + key, given, origin) for key, given, origin in inner]
    return found


_settings = once(_sshd)


def _paths(value: str) -> list[str]:
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|(\S+)', value)]


def _ssh(target: Target) -> dict[str, object]:
    given: dict[str, list[str]] = {}
    area = Area()
    for key, value, path in _settings(target):
        if key not in given or _SSH_LISTS.fullmatch(key.rpartition(".")[2]):
            given.setdefault(key, []).append(value)
            area.sources.setdefault(key, []).append(path)
    for key, values in given.items():
        text = ", ".join(values)
        area.values[key] = (
            text
            if _SSH_WORDS.fullmatch(text) or text in ("yes", "no")
            else (secrecy.shown(key, text, plain=False))
        )
    authorities = _paths(" ".join(given.get("trustedusercakeys", [])))
    for path, file in survey.texts(target, authorities).items():
        area.values["trusted-authorities"] = _keys(path, file["text"])
        area.sources["trusted-authorities"] = [path]
    # Whom a Match block is for may depend on the client, so its keys are no one account's.
    for key in filter(_MATCHED_KEYS.fullmatch, given):
        passwd = "".join(file["text"] for file in survey.texts(target, [_PASSWD]).values())
        users = (row for row in _table(passwd, 7) if row[0] != seed.USER)
        files = survey.texts(target, {p for row in users for p in _key_files(given[key][0], row)})
        keys = _keys(key, "\n".join(file["text"] for file in files.values()))
        area.values[f"{key}.keys"], area.sources[f"{key}.keys"] = keys or "none", [*files]
    return area.model_dump()


def _key_files(places: str, user: list[str]) -> list[str]:
    paths = (each if each[0] in "/%" else f"%h/{each}" for each in _paths(places))
    tokens = {"%h": user[5], "%u": user[0], "%U": user[2]}
    return [re.sub("%[huU]", lambda token: tokens[token[0]], each) for each in paths]


def _accounts(target: Target) -> dict[str, object]:
    files = survey.texts(target, (_PASSWD, _SHADOW, _GROUP))
    users, shadow, groups = (
        _table(files[path]["text"] if path in files else "", columns)
        for path, columns in ((_PASSWD, 7), (_SHADOW, 9), (_GROUP, 4))
    )
    named = (value for key, value, _ in _settings(target) if key == "authorizedkeysfile")
    places = next(named, ".ssh/authorized_keys .ssh/authorized_keys2")
    key_files = {row[0]: _key_files(places, row) for row in users}
    keys = survey.texts(target, (path for each in key_files.values() for path in each))
    area, hashes = Area(), {row[0]: row[1] for row in shadow}
    ages = {row[0]: (row[4], row[7]) for row in shadow}
    for name, stored, uid, gid, *_, shell in users:
        # Its hash has a new salt in every build, so only that there is one compares.
        hashed = hashes.get(name, "!") if stored == "x" else stored
        password = "empty" if not hashed else "locked" if hashed[0] in "!*" else "set"
        own = [path for path in key_files[name] if path in keys]
        authorized = _keys(name, "\n".join(keys[path]["text"] for path in own))
        if name == seed.USER or (password == "locked" and not authorized and uid != "0"):
            continue
        member = sorted(row[0] for row in groups if name in row[-1].split(",") or row[2] == gid)
        values = {"password": password, "keys": authorized, "shell": shell}
        values |= {"groups": ", ".join(member), "is-root": "true" if uid == "0" else ""}
        # Once it has expired, cron runs none of its jobs, and PAM lets in none of its keys.
        days, end = ages.get(name, ("", ""))
        values |= {"password-days": days * (days != _FOR_EVER), "expires": "true" * bool(end)}
        area.values |= {f"{name}.{key}": value for key, value in values.items() if value}
        area.sources[f"{name}.*"] = [_PASSWD, _SHADOW]
        area.sources |= {f"{name}.keys": own} if own else {}
    return area.model_dump()


def _table(text: str, columns: int) -> list[list[str]]:
    """As the C library reads it: without comments, and a line may lack its last fields."""
    rows = (line.split(":") for line in text.splitlines() if not line.lstrip().startswith("#"))
    return [row + [""] * (columns - len(row)) for row in rows if row[1:]]


def _sudo(target: Target) -> dict[str, object]:
    rules: dict[str, list[str]] = {}
    area = Area()
    for path, line in _sudoers(target, "/etc/sudoers"):
        # Only root may read these files, so no more is shown of a rule than whom it is for.
        who = re.split(r"[^\w%.+-]", line)[0] or "others"
        if who != seed.USER:
            rules.setdefault(who, []).append(line)
            area.sources.setdefault(who, []).append(path)
    for who, lines in rules.items():
        said = (
            "every command"
            if any(re.search(r"[ :)]ALL$", line) for line in lines)
            else "some rules"
        )
        said += " without a password" * any(re.search("NOPASSWD|!authenticate", e) for e in lines)
        area.values[who] = f"{said} {digest(who, str(lines))}"
    return area.model_dump()


class Accounts(Subject):
    accounts = Reading("account.json", _accounts, Area.model_validate_json)
    sudo = Reading("sudo.json", _sudo, Area.model_validate_json)
    ssh = Reading("ssh.json", _ssh, Area.model_validate_json)
    IN_BUNDLES = False


def _sudoers(target: Target, place: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    for path, file in survey.texts(target, [place + survey.BELOW]).items():
        if path != place and re.search(r"\.[^/]*$|~$", path):
            continue
        # Before a number, "#" starts a user id and no comment.
        for line in survey.lines(re.sub(r"(?m)^([ \t]*)#(?=\d)", r"\1uid-", file["text"])):
            if not (included := re.fullmatch(r"[#@]include(?:dir)? \"?(.*?)\"?", line)):
                yield path, line
            elif depth < _DEEPEST_INCLUDE:
                inner = included[1] if included[1].startswith("/") else f"/etc/{included[1]}"
                yield from _sudoers(target, inner, depth + 1)


def _keys(name: str, text: str) -> str:
    # What follows a key is a comment.
    keys = sorted({re.sub(r"(AAAA\S+) .*", r"\1", line) for line in survey.lines(text)})
    return f"{len(keys)} {digest(name, str(keys))}" if keys else ""
