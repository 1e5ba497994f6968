"""From Markdown, to an outline, to a PDF or an Office file that is read back."""
