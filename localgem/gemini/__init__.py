"""Model calls, with their retries and their budget."""
