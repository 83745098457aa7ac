"""The promises hold in every host, whatever strikes it."""

import pytest
from campaign import HOSTS, Campaign


@pytest.mark.parametrize("host", HOSTS)
def test_no_fault_makes_an_effect_happen_twice(host, tmp_path):
    campaign, kinds = Campaign(host, tmp_path, seed=1), {*HOSTS[host].faults, "killed after"}
    # Whether a fault strikes depends on timing too, so it goes on until each kind has.
    for faults in range(300, 3000, 100):
        if kinds <= campaign.strike(faults).faults.keys():
            break
    assert kinds <= campaign.faults.keys() and campaign.tally["reviews"] > 0


@pytest.mark.parametrize("host", HOSTS)
def test_the_checks_catch_an_agent_that_has_no_ledger(host, tmp_path):
    with pytest.raises(AssertionError, match="happened more than once"):
        Campaign(host, tmp_path, seed=1, has_amnesia=True).strike(300)
