"""MkDocs hooks: the README is the site's first page, and links to the rest of the repository become paths."""

import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File


class Doctests(griffe.Extension):
    """Fences the examples in docstrings, which Markdown would show as nested quotations."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(
                r"(?m)^( *)>>> .*(\n\1\S.*|\n\1 .*)*", r"\1```pycon\n\g<0>\n\1```", obj.docstring.value
            )


def on_files(files, config):
    readme = (Path(config.docs_dir).parent / "README.md").read_text(encoding="utf-8")
    seen_from_docs = re.sub(r"\]\((?!\w+:|#)", "](../", readme).replace("](../docs/", "](")
    files.append(File.generated(config, "index.md", content=seen_from_docs))
    return files


def on_page_markdown(markdown, **_):
    return re.sub(r"\[([^]]+)\]\(\.\./([^)#]+)[^)]*\)", _as_path, markdown.replace("](../README.md", "](index.md"))


def _as_path(link):
    text, path = link.groups()
    return f"`{path}`" if text.strip("`") == path else f"{text} (`{path}`)"
