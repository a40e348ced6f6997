"""The manual's pages, and the blocks of code in them.

A page is followed from top to bottom, in an empty folder:

- A YAML block that opens with `# audit.yaml` is saved as that file. One that opens with
  `# in audit.yaml` replaces those of the file's top-level settings that it has.
- In `sh` and `console` blocks, each `faircode-audit` command is run. It must exit 0, unless its
  comment says `exits 3`. What a `console` block shows must be in the output, where `...` stands for
  anything.
- Python blocks are run, and share their variables.
- `<!-- not run: REASON -->` above a block leaves it out. Its settings are still checked.
"""

import re
import shlex
from dataclasses import dataclass

from tests.support import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Step:
    words: list[str]  # those after `faircode-audit`
    exit_code: int
    shown: str


@dataclass
class Block:
    language: str
    text: str
    is_run: bool

    @property
    def steps(self):
        if self.language == "console":
            typed = [part.partition("\n") for part in re.split(r"(?m)^\$ ", self.text)]
        else:
            lines = self.text.replace("\\\n", "").splitlines()
            typed = [(line.strip().removeprefix("- run: "), "", "") for line in lines]
        return [
            Step(shlex.split(line, comments=True)[1:], 3 if "exits 3" in line else 0, shown)
            for line, _, shown in typed
            if line.startswith("faircode-audit ")
        ]

    @property
    def file(self):
        """The file that a YAML block is for, and whether the block is only a part of it."""
        named = re.match(r"# (in )?(\S+\.yaml)\n", self.text)
        return (named[2], bool(named[1])) if named else (None, True)


def blocks(page):
    found = BLOCK.findall(page.read_text())
    return [Block(language, text, not left_out) for left_out, language, text in found]
