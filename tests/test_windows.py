"""Mole's window-aggregate-processor."""

import random

import pytest
from harness import KILLED
from transform_jobs import PARQUET, fake, run, values, write_job

AGGREGATES = ", ".join(f"{{ name = {name}, function = {name}, field = n }}" for name in ("sum", "min", "max", "count"))


def window(options):
    return (
        f"window-aggregate-processor {{ time_field = at, group_by = [city], aggregates = [{AGGREGATES}]\n{options} }}"
    )


def test_tumbling_windows_count_late_rows(culvert):
    times = ["00:10", "00:59", "01:05", "00:20", "01:40", "00:30", "03:00"]
    rows = [[f"2024-01-01T10:{time}", "oslo", f"{place}.25"] for place, time in enumerate(times)]
    table = fake('at = timestamp, city = string, n = "decimal(5,2)"', *rows)
    assert values(run(culvert, table, window("window = 1m, allowed_lateness = 30s"))) == [
        ["2024-01-01T10:00:00", "2024-01-01T10:01:00", "oslo", "4.75", "0.25", "3.25", 3],
        ["2024-01-01T10:01:00", "2024-01-01T10:02:00", "oslo", "6.50", "2.25", "4.25", 2],
        ["2024-01-01T10:03:00", "2024-01-01T10:04:00", "oslo", "6.25", "6.25", "6.25", 1],
    ]
    assert culvert.report()["tables"][0]["late"] == 1


@pytest.mark.parametrize("kills", [[], ["transform.batch:2", "checkpoint.saved_before_commit:2", "commit.done:1"]])
def test_sliding_windows_keep_their_state_in_the_checkpoint(culvert, kills):
    seeded = random.Random(3)
    rows = [
        (1_700_000_000_000 + 10 * n + seeded.randrange(900), seeded.choice(["a", "b", ""]), n) for n in range(40_000)
    ]
    culvert.write("in.csv", "at,city,n\n" + "".join(f"{at},{city},{n}\n" for at, city, n in rows))
    env = "parallelism = 2" + (", checkpoint.interval = 100, read_limit.rows_per_second = 12000" if kills else "")
    steps = window("window = 90s, slide = 30s, allowed_lateness = 1s")
    job = write_job(culvert, "File { path = in.csv }", steps, PARQUET, env)
    for point in kills:
        culvert("run", job, fail_at=point, code=KILLED)
    culvert("run", job)
    wanted = """SELECT ("at" // 30000 - back) * 30000, city, sum(n), min(n), max(n), count(n)
                FROM 'in.csv', range(3) t(back) GROUP BY ALL ORDER BY ALL"""
    got = "SELECT epoch_ms(window_start), city, sum, min, max, count FROM 'out/*.parquet' ORDER BY ALL"
    assert culvert.query(got) == culvert.query(wanted)


@pytest.mark.parametrize(
    ("options", "message"), [("window = soon", "30s"), ("window = 1m, slide = 2m", "would be lost")]
)
def test_check_refuses_a_wrong_window(culvert, options, message):
    job = write_job(
        culvert, fake("at = timestamp, city = string, n = int", ["2024-01-01T00:00:00", "a", 1]), window(options)
    )
    assert message in culvert("check", job, code=2).stderr
