import pytest


@pytest.fixture(autouse=True)
def learning_by_default(world):
    del world.env["LOCALGEM_MEMORY_LEARN"]
