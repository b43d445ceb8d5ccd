"""Files as people save them are read right with no options, and a true doubt is never settled silently."""

import pytest
from harness import as_csv, numbered

TABLE = "id,city,amount,day\n1,Köln,1234.50,2024-01-15\n2,Besançon,-0.25,2024-02-03\n"
ROWS = [
    {"id": 1, "city": "Köln", "amount": "1234.50", "day": "2024-01-15"},
    {"id": 2, "city": "Besançon", "amount": "-0.25", "day": "2024-02-03"},
]


def read(culvert, content, *options, code=0, name="t.csv"):
    flags = [word for option in options for word in ("--from-option", option)]
    return culvert("copy", culvert.write(name, content), "-", *flags, code=code)


def column(culvert, values, *options):
    outcome = read(culvert, "id;v\n" + "".join(f"1;{value}\n" for value in values), *options)
    return [row["v"] for row in outcome.rows], outcome.stderr


FORMS = {
    "utf-16": (TABLE.encode("utf-16"), "UTF-16LE"),
    "utf-16 without a mark": (TABLE.encode("utf-16-be"), "UTF-16BE"),
    "windows-1252": (TABLE.encode("cp1252"), "WINDOWS-1252"),
    "sep line": ("sep=|\r\n" + TABLE.replace(",", "|"), "names the delimiter"),
    "decimal commas": (TABLE.replace(",", ";").replace(".", ","), "decimal comma"),
    "title": ("Sales report\nPrinted 2024-03-01\n\n" + TABLE, "header is on line 4"),
    "padded title": ("Sales report,,,\n,,,\n" + TABLE, "header is on line 3"),
    "blank rows": (TABLE.replace("\n2", "\n,,,\n\n2") + ",,,\n", "only delimiters"),
    "spaces": (TABLE.replace(",", ", "), "space after each delimiter"),
    "spaces but before quotes": (TABLE.replace(",", ", ").replace(" Köln", '"Köln"'), "space after each delimiter"),
    "margin": ("".join(f";{line}\n" for line in TABLE.replace(",", ";").split()), "separated by ';'"),
    "day first": (TABLE.replace("2024-01-15", "15/01/2024").replace("2024-02-03", "03/02/2024"), "day first"),
    "month first": (TABLE.replace("2024-01-15", "1/15/2024").replace("2024-02-03", "2/3/2024"), "month first"),
    "accounting": (TABLE.replace("1234.50", '"$1,234.50"').replace("-0.25", "($0.25)"), "$1,234.50"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_rows_in_any_form_and_a_word_on_what_was_found(culvert, form):
    content, finding = FORMS[form]
    outcome = read(culvert, content)
    assert outcome.rows == ROWS
    assert finding in outcome.stderr


@pytest.mark.parametrize("rows_before", [0, 100_000])
def test_gbk_whose_second_bytes_look_like_delimiters(culvert, rows_before):
    body = "上海市浦东新区，東京與億萬"
    assert b"|" in body.encode("gbk")
    content = ("id|body\n" + "1|x\n" * rows_before + f"2|{body}\n").encode("gbk")
    assert read(culvert, content).rows[-1] == {"id": 2, "body": body}


def test_tsv_has_tabs_unless_it_has_none(culvert):
    assert read(culvert, "a,b,c\td\n1,2,3\t4\n", name="t.tsv").rows == [{"a,b,c": "1,2,3", "d": 4}]
    assert read(culvert, "a\nx,y\n", name="t.tsv").rows == [{"a": "x,y"}]
    assert read(culvert, TABLE, name="t.tsv").rows == ROWS


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_lines_of_a_log(culvert, line_end):
    assert read(culvert, f"a,b{line_end} c", name="t.log").rows == [{"content": "a,b"}, {"content": " c"}]


def test_a_late_value_in_the_margin_is_not_dropped(culvert):
    assert "t.csv:20002" in read(culvert, ",a,b\n" + ",1,2\n" * 20_000 + "x,1,2\n", code=1).stderr


def test_header_names_are_made_usable(culvert):
    assert read(culvert, " a ,a,,b\n1,2,3,4\n").rows == [{"a": 1, "a_2": 2, "column_3": 3, "b": 4}]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["(1,234.50)", "1,000,000.00"], ["-1234.50", "1000000.00"]),
        (["1.234,50 €", "7,00 €"], ["1234.50", "7.00"]),
        (["£12,345,678,901,234,567.89"], ["12345678901234567.89"]),
        (["Yes", "no"], [True, False]),
        (["TRUE", "False"], [True, False]),
        (
            ["15 Jan 2024", "Feb 3, 2024", "2024/3/4", "2024年5月6日"],
            ["2024-01-15", "2024-02-03", "2024-03-04", "2024-05-06"],
        ),
        (["1/15/2024 1:05 PM", "2/3/2024 12:00 AM"], ["2024-01-15T13:05:00", "2024-02-03T00:00:00"]),
    ],
)
def test_usual_spellings(culvert, values, expected):
    assert column(culvert, values)[0] == expected


@pytest.mark.parametrize(
    "values", [["007", "12"], ["$5.00", "€5.00"], ["NO", "NO"], ["555 123 456"], ["1.2.3"], ["+4915112345"], ["5%"]]
)
def test_what_only_looks_like_a_value_stays_text(culvert, values):
    assert column(culvert, values)[0] == values


@pytest.mark.parametrize(
    ("values", "option", "settled"),
    [
        (["01/02/2024", "03/04/2024"], "date_order=dmy", ["2024-02-01", "2024-04-03"]),
        (["1,234", "5,678"], "decimal_separator=,", ["1.234", "5.678"]),
        (["1,234", "5,678"], "decimal_separator=.", [1234, 5678]),
    ],
)
def test_two_readings_keep_the_text_and_name_the_option(culvert, values, option, settled):
    found, message = column(culvert, values)
    assert found == values
    assert option.split("=")[0] in message
    assert column(culvert, values, option)[0] == settled


def test_a_late_value_settles_the_order_of_dates(culvert):
    culvert.write("t.csv", "id,day\n" + "1,01/02/2024\n" * 200_000 + "2,13/02/2024\n")
    culvert("copy", "t.csv", "t.parquet", "--memory", "8MB")
    assert culvert.query("SELECT DISTINCT day::TEXT FROM 't.parquet' ORDER BY 1") == [("2024-02-01",), ("2024-02-13",)]


def test_a_row_of_totals_needs_a_choice(culvert):
    content = "item,n\na,1\nb,2\nTotal,3\n"
    outcome = read(culvert, content, code=2)
    assert "t.csv:4" in outcome.stderr
    assert "totals_row" in outcome.stderr
    assert [len(read(culvert, content, f"totals_row={choice}").rows) for choice in ("skip", "keep")] == [2, 3]


@pytest.mark.parametrize(
    ("content", "option", "rows"),
    [
        ("a;b\n1;2\n", "delimiter=,", [{"a;b": "1;2"}]),
        ("a\nДа\n".encode("cp1251"), "encoding=windows-1251", [{"a": "Да"}]),
        ("1,2\n", "header=false", [{"column_1": 1, "column_2": 2}]),
        ("a,b\n$1.00,1\n", "text_columns=a", [{"a": "$1.00", "b": 1}]),
        ("a,b\n,\n", "blank_rows=keep", [{"a": None, "b": None}]),
        ("a, b\nx, y\n", "space_after_delimiter=false", [{"a": "x", "b": " y"}]),
        ("a,b\nNA,1\n", "null_text=NA", [{"a": None, "b": 1}]),
        ("w,h\nkg,m\n1,2\n3,4\n", "unit_rows=1", [{"w": 1, "h": 2}, {"w": 3, "h": 4}]),
    ],
)
def test_an_option_overrides_each_guess(culvert, content, option, rows):
    assert read(culvert, content, option).rows == rows


def test_files_of_a_folder_may_differ_in_form_and_case(culvert):
    culvert.write("in/a.csv", "id,city\n1,Köln\n")
    culvert.write("in/b.CSV", "CITY;ID\r\nBesançon;2".encode("utf-16"))
    assert culvert("copy", "in", "-").rows == [{"id": 1, "city": "Köln"}, {"id": 2, "city": "Besançon"}]


def test_a_file_matches_an_existing_table_by_name_ignoring_case(postgres, culvert):
    postgres.sql("CREATE TABLE t (id int, amount numeric(8, 2), day date, code text)")
    culvert.write("t.csv", "CODE;Day;Amount;ID\n1,50;15.01.2024;1.234,50;1\n")
    culvert("copy", "t.csv", postgres.url)
    assert postgres.sql("TABLE t") == [["1", "1234.50", "2024-01-15", "1,50"]]


def test_seatunnel_plugins_guess_nothing(culvert):
    culvert.write("in/t.csv", as_csv(numbered(1)) + ",\nTotal,3\n")
    job = """source { LocalFile { path = in, file_format_type = csv, schema { fields { a = string, b = string } } } }
             sink { Console {} }"""
    rows = culvert("run", culvert.write("job.conf", job)).rows
    assert [list(row.values()) for row in rows] == [["id", "body"], ["1", "row 1"], [None, None], ["Total", "3"]]
