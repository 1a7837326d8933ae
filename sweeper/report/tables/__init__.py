"""These modules turn frames into columns of plain text, and those into Markdown and LaTeX."""
