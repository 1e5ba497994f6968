"""What several skills share, built on the same API as they are."""
