"""What MkDocs adds to these pages: the changelog, and a page for each name in api.md."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).parent
#: The first cell of a row in a table of two columns, and a public name in it.
CELL, NAME = re.compile(r"^\|[^|\n]*(?=\|[^|\n]*\|$)", re.M), re.compile(r"`([\w.]+)`")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    changelog = (DOCS.parent / "CHANGELOG.md").read_text("utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "changelog.md", content=changelog))
    for name in NAME.findall("".join(CELL.findall((DOCS / "api.md").read_text("utf-8")))):
        page = f"---\ntitle: {name}\n---\n::: crowdfast.{name}\n"
        files.append(File.generated(config, f"reference/{name}.md", content=page))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri != "api.md":
        return markdown
    return CELL.sub(lambda cell: NAME.sub(r"[`\1`](reference/\1.md)", cell[0]), markdown)
