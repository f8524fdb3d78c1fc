"""The ways in which people save the same table as text."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdfast as cf
from crowdfast._kernels import _quotes


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def each_row(change, separator=","):
    return each_line(lambda line: separator.join(change(line.split(","))))


def under_header(change):
    def apply(text):
        header, body = text.split("\n", 1)
        return f"{header}\n{change(body)}"

    return apply


def in_the_middle(make):
    def apply(text):
        lines = text.splitlines()
        return "\n".join([*lines[:4], make(lines[0]), *lines[4:]])

    return apply


def numbered(text, header):
    first, *lines = text.splitlines()
    return "\n".join([header + first, *(f"{n},{line}" for n, line in enumerate(lines, 1))])


def with_notes(text, note):
    first, second, *lines = text.splitlines()
    return "\n".join([f"{first},Notes", f"{second},{note}", *(f"{line}," for line in lines)])


SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "doubled CR": lambda text: text.replace("\n", "\r\r\n"),
    "no last line end": str.rstrip,
    "DOS end mark": lambda text: text + "\x1a",
    "byte-order mark": lambda text: "\ufeff" + text,
    "semicolons": each_row(list, ";"),
    "tabs": each_row(list, "\t"),
    "bars": each_row(list, "|"),
    "spaces": each_row(list, " "),
    "aligned": each_row(lambda row: [cell.ljust(8) for cell in row], " "),
    "space after comma": each_row(list, ", "),
    "no-break spaces": each_row(lambda row: [f"\xa0{cell}\u200b" for cell in row]),
    "quoted": each_row(lambda row: [f'"{cell}"' for cell in row]),
    "quoted after spaces": each_row(lambda row: [f'"{cell}"' for cell in row], ", "),
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "title": lambda text: "Pets\n\n" + text,
    "title with commas": lambda text: "Pets, March, 2026, draft, v2, final\n" + text,
    "title in another separator": lambda text: "Pets, March\n" + text.replace(",", ";"),
    "title of two lines": lambda text: '"Pets\nMarch",,\n' + text,
    "details": lambda text: "Task:,Pets\nAnnotator:,several\n,,\n" + text,
    "comments": lambda text: "# made by hand, twice\n# 2026\n" + text,
    "groups over the header": lambda text: "Who,,What\n" + text,
    "dashes under the header": under_header(lambda body: "-,-,-\n" + body),
    "code fence": lambda text: f"```csv\n{text}```\n",
    "Markdown": lambda text: each_line(lambda line: f"| {line.replace(',', ' | ')} |")(
        under_header(
            lambda body: ",".join(["---"] * len(body.split()[0].split(","))) + "\n" + body
        )(text)
    ),
    "empty line": in_the_middle(lambda _: ""),
    "line of spaces": in_the_middle(lambda _: "   "),
    "row of separators": in_the_middle(lambda header: "," * header.count(",")),
    "too many separators": in_the_middle(lambda _: "," * 9),
    "header again": in_the_middle(lambda header: header),
    "header again, marked": in_the_middle(lambda header: "\ufeff" + header),
    "header again, in title case": in_the_middle(str.title),
    "trailing separators": each_line(lambda line: line + ",,"),
    "trailing separators in rows only": under_header(each_line(lambda line: line + ",")),
    "trailing separator in the header only": lambda text: text.replace("\n", ",\n", 1),
    "empty first column": each_line(lambda line: "," + line),
    "reversed": each_row(reversed),
    "pandas index": lambda text: numbered(text, ","),
    "pandas index read back": lambda text: numbered(text, "Unnamed: 0,"),
    "notes": lambda text: with_notes(text, "blurry"),
    "notes of two lines": lambda text: with_notes(text, '"blurry,\n""maybe"""'),
    "inches": lambda text: with_notes(text, 'a 5" photo'),
    "long note": lambda text: with_notes(text, "x" * 5_000_000),
}


@pytest.mark.parametrize("sample", ["clean.csv", "wide.csv"])
@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(way, sample, samples, save, rows, clean):
    text = (samples / sample).read_text()
    if way.startswith("dashes") and sample == "wide.csv":
        text = text.replace(",w-dee", "").replace(",NA", "")
    votes = cf.read_votes(save(SAVED[way](text)))
    assert rows(votes) == clean
    assert list(votes.tasks) == ["007", "7", "a1", "a2", "b1", "b2"]


def test_r_names_rows_without_a_column_for_them(samples, save, rows, clean):
    assert rows(save(numbered((samples / "clean.csv").read_text(), ""))) == clean
    assert rows(save((samples / "wide.csv").read_text().removeprefix("task,"))) == clean


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_other_encodings_need_the_option(encoding, refusal, save, rows):
    content = "task\tworker\tlabel\r\n1\tana\tcat\r\n1\tZoë\tcafé\r\n".encode(encoding)
    assert "encoding=" in refusal(content)
    assert rows(save(content), encoding=encoding) == [("1", "Zoë", "café"), ("1", "ana", "cat")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "votes.csv is empty"),
        ("task,worker,label\n", "no rows under the header"),
        ("task,worker,label\n,,\n", "there are no votes"),
        ("task\n1\n2\n", "only one column"),
        (b"task,worker,label\n1,a,x\n1,b,caf\xe9\n", "line 3: the text is not UTF-8"),
        ("task,worker,label\n1,a,x\n1,b\n2,a,x\n", "line 3: the row has 2 cells ('1', 'b')"),
        ("task,worker,label\n1,a,x\n\n1,b,big, cat\n", "line 4: the row has 4 cells"),
        ("task,worker,label\n1,a,x,why\n1,b,y,why\n", "line 2: the row has 4 cells"),
        ("task,worker,label\n1,a,x\n1,b,y\n2 rows in all\n", "line 4: the row has 1 cell"),
        ('task,worker,label\n1,a,"x\n1,b,y\n', "line 2: a quote is not closed"),
        ('task,worker,label,note\n1,a,x,"oh\n1,b,y,\n2,a,x,"ah"\n', "line 2: a quote is not"),
        ('Pets\n\ntask,worker,label\n\n"1\n2",a,x\n \n3,,y\n', "line 8: there is a label but no w"),
        ("task,worker,label\r1,a,x\r ,b,y\r", "line 3: there is a label but no task id"),
        ("task,worker,label\n1,a,x\nworker,task,label\nb,1,x\n", "line 3: the header comes again"),
        ("item,rater,answer\n1,a,x\nworker,task,label\nb,1,x\n", "line 3: another header starts"),
        ("1,a,x\n1,b,y\n2,a,x\n", "no column of the header ('1', 'a', 'x')"),
        ("task a b c\n1 x y x\n2 x y\n", "line 3: the row has 3 cells"),
    ],
)
def test_messages_give_the_line_and_cause(content, message, refusal):
    assert message in refusal(content)


def test_unknown_encoding(refusal):
    assert "does not know 'klingon'" in refusal("task,worker,label\n1,a,x\n", encoding="klingon")


def test_short_rows_of_a_wide_table_are_counted(save, rows):
    votes = cf.read_votes(save("task,a,b,c\n1,x,x,y\n2,y,y\n3,x,y,x\n"))
    assert [row for row in rows(votes) if row[0] == "2"] == [("2", "a", "y"), ("2", "b", "y")]
    assert "1 row shorter than the header, the first on line 3" in repr(votes)


def test_quoted_line_ends_across_blocks(save, eager_threads):
    note = '"' + "many\nlines, " * 40 + '"'
    body = "".join(f"{i // 2},{note},w{i % 2},x\n" for i in range(20_000))
    votes = cf.read_votes(save("task,note,worker,label\n" + body), n_threads=2)
    assert (len(votes), len(votes.tasks)) == (20_000, 10_000)


@given(st.lists(st.lists(st.text('a, "\n\r', max_size=5), min_size=2, max_size=3), max_size=4))
def test_survey_accepts_what_csv_writes(table):
    text = io.StringIO()
    csv.writer(text).writerows(table)
    data = np.frombuffer(text.getvalue().encode(), np.uint8)
    multiline = any({*cell} & {*"\r\n"} for row in table for cell in row)
    assert _quotes.survey(data, ord(",")) == (-1, multiline, False)
    opened = np.append(data, np.frombuffer(b'"a', np.uint8))
    assert _quotes.survey(opened, ord(","))[0] == len(data)
