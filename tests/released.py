"""Compare today's Markdown tables with those that an earlier release printed."""

import re

from markdown_it import MarkdownIt

# What tables said then, and what they say now. No number is among these.
REWORDED = {
    "of the training rows": "of the train rows",
    "Rank ↑": "Matrix rank ↑",
    "Place": "Rank",
    "holdout": "validation",
    "range of places": "range of ranks",
    "share a place": "share a mark",
    "own rows or on fresh ones": "train rows or on rows that it never saw",
}
# Today's tables of finders also say how many labels each had.
ADDED_NOTE = re.compile(r"^- Note: .* had (the labels of all train rows|no labels).*\n", re.M)


def shown_words(markdown):
    """Return the words that a viewer shows, whatever the escapes and the padding."""
    markdown = ADDED_NOTE.sub("", markdown)
    tokens = MarkdownIt().enable("table").parse(markdown)
    texts = ("".join(part.content for part in token.children or []) for token in tokens)
    return " ".join(texts).replace("`", "").split()


def in_todays_words(markdown):
    """Return a released page with today's wording, and without intervals of no width."""
    for then, now in REWORDED.items():
        markdown = markdown.replace(then, now)
    return re.sub(r"\((\S+)–\1\)", "", markdown)
