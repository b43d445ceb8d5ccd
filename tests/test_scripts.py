"""Mole's script-processor."""

import json
import re

import pytest
from harness import as_csv, numbered
from transform_jobs import PARQUET, fake, run, values, write_job, written

ITEMS = fake("id = bigint, price = double, name = string", [1, 2.5, "a"], [2, 4.0, None], [3, 1.0, "c"])


def script(code, options=""):
    return f'script-processor {{ script = """{code}"""\n{options} }}\n'


def test_a_script_reads_changes_and_drops_records(culvert):
    code = """if (input.get("id") == 3) drop();
        output.put("total", input.price * 3); output.fields = input.size(); output.was = originalData.get("name");
        delete output.price; output.tags = [input.who];"""
    outcome = run(culvert, ITEMS, "field-mapper { mappings { name = who } }\n" + script(code))
    assert outcome.rows == [
        {"id": 1, "who": "a", "total": "7.5", "fields": 3, "was": "a", "tags": ["a"]},
        {"id": 2, "who": None, "total": 12, "fields": 3, "was": None, "tags": [None]},
    ]
    assert culvert.report()["tables"][0]["filtered"] == 1


def test_values_that_a_script_leaves_alone_keep_their_types_and_digits(culvert):
    fields = 'big = bigint, d = "decimal(30,10)", at = timestamp, raw = bytes, m = "map<string,int>"'
    table = fake(
        fields, [9007199254740993, "12345678901234567890.0123456789", "2020-01-02T03:04:05.000006", "AP8=", {"k": 1}]
    )
    run(culvert, table, "", PARQUET)
    before = written(culvert)
    (culvert.folder / "out").rename(culvert.folder / "plain")
    run(culvert, table, script("output.again = input.big; output.text = '' + input.d"), PARQUET)
    after = written(culvert)
    assert after.select(before.column_names).to_pylist() == before.to_pylist()
    assert after.select(before.column_names).schema.types == before.schema.types
    assert after.select(["again", "text"]).to_pylist() == [
        {"again": 9007199254740993, "text": "12345678901234567890.0123456789"}
    ]


def test_a_field_that_changes_late_in_the_input_is_kept(culvert):
    culvert.write("in.csv", as_csv(numbered(150_000)))
    code = "output.n = input.id == 149999 ? 0.5 : 1; if (input.id == 150000) output.last = true"
    run(culvert, "File { path = in.csv }", script(code), PARQUET)
    assert culvert.query("SELECT count(*), sum(n)::DOUBLE, count(last) FROM 'out/*.parquet'") == [
        (150_000, 149_999.5, 1)
    ]


def test_declared_fields_have_their_types(culvert):
    run(culvert, ITEMS, script("output.day = '2020-01-0' + input.id", "fields { day = date }"), PARQUET)
    assert culvert.query("SELECT typeof(day), max(day)::VARCHAR FROM 'out/*.parquet' GROUP BY 1") == [
        ("DATE", "2020-01-03")
    ]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("input.name.length", r"job.conf:2\b.*null"),
        ("if (input.id == 2) for (;;) {}", "timeout_ms"),
        ("if (input.id == 2) for (;;) try { for (;;) {} } catch (e) {}", "timeout_ms"),
        ("if (input.id == 2) /(a+)+b/.test('a'.repeat(60))", "timeout_ms"),
        ("if (input.id == 2) { const a = []; for (;;) a.push(new Uint8Array(1 << 20)) }", "memory_mb"),
        ("function f() { f() } if (input.id == 2) f()", "stack"),
    ],
    ids=range(6),
)
def test_a_row_that_fails_a_script_is_rejected_alone(culvert, code, reason):
    steps = script(f"output.n = 1;\n{code}", "timeout_ms = 200, memory_mb = 8")
    assert re.search(f"(?s){reason}", run(culvert, ITEMS, steps, code=1).stderr)
    outcome = culvert("run", write_job(culvert, ITEMS, steps, env="rejects.max = 1"), "--fresh")
    assert [row["id"] for row in outcome.rows] == [1, 3]
    assert [reject["row"]["id"] for reject in culvert.rejects()] == [2]


def test_a_script_has_no_way_out(culvert):
    names = ["require", "std", "os", "fetch", "process", "XMLHttpRequest", "scriptArgs", "Worker", "load"]
    code = "output.found = [" + ", ".join(f"typeof {name}" for name in names) + "].filter(t => t != 'undefined').length"
    assert values(run(culvert, ITEMS, script(code)))[0][-1] == 0


def test_check_names_the_line_of_a_syntax_error_and_refuses_groovy(culvert):
    job = "pipeline:\n  source: {type: file, config: {path: in.csv}}\n  processors:\n    - type: script-processor\n      config:\n        language: %s\n        script: |\n          let a = 1;\n          let = = 2;\n  sink: {type: console}\n"
    assert "job.yaml:9" in culvert("check", culvert.write("job.yaml", job % "javascript"), code=2).stderr
    assert "JavaScript" in culvert("check", culvert.write("job.yaml", job % "groovy"), code=2).stderr


@pytest.mark.parametrize("watch", [False, True])
def test_a_script_after_an_extractor_sees_the_whole_original(culvert, watch):
    culvert.write("in/a.jsonl", '{"user":{"id":4},"items":[{"price":10},{"price":20.5}]}\n{"user":{"id":5}}\n')
    job = f"""pipeline:
  source: {{type: file, config: {{path: in/, watch: {watch}}}}}
  processors:
    - type: json-path-extractor
      config: {{fields: [{{name: user_id, path: $.user.id}}]}}
    - type: script-processor
      config:
        language: javascript
        script: |
          var items = originalData.get("items"), sum = 0;
          for (var at = 0; items != null && at < items.size(); at++) sum += items.get(at).get("price");
          output.put("label", `${{input.user_id}}: ${{sum}}`);
  sink: {{type: console}}"""
    process = culvert.start("run", culvert.write("job.yaml", job))
    rows = [json.loads(process.stdout.readline()) for _ in range(2)]
    assert rows == [{"user_id": 4, "label": "4: 30.5"}, {"user_id": 5, "label": "5: 0"}]
