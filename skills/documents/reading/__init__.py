"""A document's text and pictures: extracted, indexed, paged and searched."""
