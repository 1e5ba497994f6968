"""Mail over IMAP and SMTP."""

from .actions import file, read, watch, write
from .base import skill

__all__ = ["file", "read", "skill", "watch", "write"]
