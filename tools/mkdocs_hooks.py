"""Makes a site of pages that are written to be read as plain Markdown in a checkout."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent


def on_files(files, config):
    """Adds the README, as the home page, and the changelog. Both move into docs/ to do so."""
    for name in ("README.md", "CHANGELOG.md"):
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    return files


def on_page_content(html, **_):
    r"""In a table, git hosts need `\|` even inside code. Python-Markdown keeps that backslash."""
    return re.sub(r"<td>.*?</td>", lambda cell: cell[0].replace(r"\|", "|"), html)
