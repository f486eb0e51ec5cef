import ast
import textwrap

import pytest

from checker.language.variables import LiveVariables

LOOP = "for item in items:\n    found = item"


@pytest.mark.soundness
@pytest.mark.parametrize(
    ("code", "is_live"),
    [
        ("{loop}\nreturn found", True),
        ("{loop}\nfound = 0\nreturn found", False),
        ("{loop}\nwith quiet():\n    found = risky()\nreturn found", True),
        ("{loop}\ntry:\n    found = risky()\nexcept KeyError:\n    pass\nreturn found", True),
        (
            "{loop}\nwhile True:\n    try:\n        return 0\n    finally:\n        break\n"
            "return found",
            True,
        ),
        (
            "while True:\n    try:\n        if done(): break\n    finally:\n        {inner}\n"
            "    found = 0\nreturn found",
            True,
        ),
    ],
)
def test_a_variable_is_live_on_every_way_out(code, is_live):
    body = code.format(loop=LOOP, inner=LOOP.replace("\n   ", ""))
    function = ast.parse("def f():\n" + textwrap.indent(body, "    ")).body[0]
    (live,) = LiveVariables(function).at.values()
    assert ("found" in live) == is_live
