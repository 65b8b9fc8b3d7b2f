"""Reads the code samples out of the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def samples(page, *languages):
    """A page's blocks in these languages, as one text in which each line keeps its number."""
    text = page.read_text(encoding="utf-8")
    code = ""
    for block in FENCE.finditer(text):
        if block[2] in languages:
            code += "\n" * (text.count("\n", 0, block.start(3)) - code.count("\n"))
            code += re.sub(f"(?m)^{block[1]}", "", block[3])
    return code
