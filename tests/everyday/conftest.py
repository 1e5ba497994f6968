import pytest

from tests.everyday.services import Services
from tests.scheduler.site import Site


@pytest.fixture
async def services():
    async with Services() as services:
        yield services
        assert services.violations == []


@pytest.fixture
async def site():
    async with Site() as site:
        yield site


@pytest.fixture
async def bot(world, services, site):
    hosts = ",".join(f"127.0.0.1:{server.port}" for server in (services, site))
    return await world.start(**services.env, LOCALGEM_ALLOW_HOSTS=hosts)
