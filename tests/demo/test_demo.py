from recgate.tracking import registry
from recgate.tracking.store import Store


def test_the_demo_runs_to_a_rollout_and_the_next_night_gates_against_the_winner(project):
    status, found = project.cli("demo", "--customers", "60000")
    winner = found["analysis"]["winner"]
    assert (status, found["analysis"]["verdict"]) == (0, "ship")
    assert winner in found["run"]["promoted"]
    assert registry.aliases(Store("next-best-product", project.folder / ".recgate"))["champion"].model == winner
    tested = {row["model"]: row for row in project.cli("history")[1]["tested"]}
    assert tested[winner]["offline_lift"] == found["run"]["models"][winner]["lift"]
    assert tested[winner]["online_lift"] == found["analysis"]["arms"][winner]["metrics"]["ctr"]["lift"]
    assert project.run(as_of="2025-01-01").decisions[winner].verdict == "champion"
    assert project.cli("demo")[0] == 2  # it overwrites nothing
