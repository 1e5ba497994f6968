"""From cells as they were saved, to typed columns, to the answer of a query."""
