import pytest

from .harness import Site


@pytest.fixture
async def site():
    async with Site() as server:
        yield server
        assert server.violations == []


@pytest.fixture
async def bot(world, site):
    return await world.start(LOCALGEM_ALLOW_HOSTS=f"127.0.0.1:{site.port},localhost:{site.port}")
