"""Read a text, a page or a book as paragraphs and chapters."""
