"""The SQLite database: tables and migrations."""
