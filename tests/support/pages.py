"""The Markdown pages, and the commands and code in them."""

import re
import shlex

from support.seg import ROOT

PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "configs/**/*.md", "projects/**/*.md")
    for path in ROOT.glob(pattern)
)


def blocks_of(page, *languages):
    blocks = re.findall(r"^ *```(\w*)\n(.*?)^ *```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [block for language, block in blocks if language in languages]


def commands_of(page):
    """As arguments of `sam-isa`, which the scripts in tools/ pass theirs on to."""
    variables = {}
    for block in blocks_of(page, "", "bash"):
        for line in block.replace("\\\n", " ").splitlines():
            line = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), line)
            if assigned := re.fullmatch(r"\s*(\w+)=(\S+)\s*(#.*)?", line):
                variables[assigned[1]] = assigned[2]
            found = re.match(
                r"\s*(?:\w+=\S+ )*(?:python |bash )?(?:sam-isa |tools/(dist_)?)(\w+)(?:\.py|\.sh)? (.*)", line
            )
            if found and "[--" not in line:  # A synopsis is no command.
                words = shlex.split(found[3], comments=True)
                if found[1]:
                    words.remove(next(word for word in words if word.isdigit()))
                yield [found[2], *words]
