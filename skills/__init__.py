"""The bundled skills, one folder each."""
