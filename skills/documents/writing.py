"""An Office file's bytes, by the writer for its kind."""

from .outline import Block


def office_file(kind: str, blocks: list[Block], paper: str, charts: list[bytes]) -> bytes:
    if kind == "docx":
        from . import write_docx

        return write_docx.write(blocks, paper, charts)
    if kind == "pptx":
        from . import write_pptx

        return write_pptx.write(blocks)
    from . import write_xlsx

    return write_xlsx.write(blocks)
