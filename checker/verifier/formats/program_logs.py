"""The signatures of the logs that ordinary programs write."""

import re

DOCKER = re.compile(r'\{"log": ?".*", ?"stream": ?"')  # the envelope of its json-file driver
JSON_START = re.compile(r'\{\s*"')
PLAIN_JSON = re.compile(r'\[?\s*\{\s*"')
LOGFMT_PAIR = re.compile(r'(?<!\S)([^\s="]++)=(?:("(?:[^"\\]++|\\.)*+")|(\S*))')
MAELSTROM = re.compile(r'^(?=.*"src"\s*:)(?=.*"dest"\s*:).*"body"\s*:\s*\{', re.M)
CSV = re.compile(r'"?[^\W\d][\w .-]*+"?(?:([,;\t]) *+"?[\w .-]*+"?)++\n++.*\1')
_SAMPLED = 200  # lines


def _first_lines(head: str) -> list[str]:
    """Return the first lines, as they are inside Docker's envelope if they have one."""
    lines = head.split("\n", _SAMPLED)[:_SAMPLED]
    if DOCKER.match(head):
        return [line.partition(":")[2].lstrip(' "').replace('\\"', '"') for line in lines]
    return lines


def repeats_keys(pairs: list[tuple[str, str, str]]) -> bool:
    """Return whether logfmt's pairs repeat several keys, as two lines that ran together do."""
    return len(pairs) - len({key for key, _, _ in pairs}) > 1


def is_json(head: str) -> bool:
    """Return whether a file starts with JSON, or has more lines with JSON than with logfmt."""
    if PLAIN_JSON.match(head) and not DOCKER.match(head):
        return True
    return sum(bool(JSON_START.search(line)) for line in _first_lines(head)) > logfmt_lines(head)


def logfmt_lines(head: str) -> int:
    """Return how many of the first lines have several pairs `key=value`, and no JSON."""
    lines = (line for line in _first_lines(head) if not JSON_START.search(line))
    return sum(len(LOGFMT_PAIR.findall(line)) > 1 for line in lines)
