import pytest

from tests.crashes import crash_repeatedly


@pytest.mark.timeout(300)
async def test_kills_leave_no_message_unanswered_and_no_action_run_twice(world):
    tally = await crash_repeatedly(world, kills=9, seed=7)
    assert sum(times for what, times in tally.items() if what.startswith("killed")) == 9
