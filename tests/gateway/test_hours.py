"""A budget of working time, which counts the gaps between a run's requests."""

from rig import models
from rig.agents import Chat


def test_a_run_is_stopped_at_its_cap_on_hours(serve, provider):
    provider.model = models.reads_files(50)
    gateway = serve(config="[budget]\nsession_hours = 0.000001\n[gateway]")
    said = Chat(gateway.url).run("Read them all.", models.cat)
    assert said.marks["leeway"]["kind"] == "budget" and "worked" in said.text
