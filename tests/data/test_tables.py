"""Files as people save them read alike, or are refused with the cause."""

import csv
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from punn import InputError, read_table
from punn.data.tables import ReadOptions, Table
from punn.data.tables.selecting import Roles, select
from punn.data.tables.writing import save_csv

FOLDER = Path(__file__).parents[1] / "tables"
CLEAN = pd.read_csv(FOLDER / "clean.csv")
TEXT = (FOLDER / "clean.csv").read_text("utf-8")
HEADER, *LINES = TEXT.splitlines()
SUMS = ",".join(f"{total:.2f}" for total in CLEAN.sum())


def dataset(path, **options):
    return select(Table.read(path, ReadOptions(**options)), Roles())


def assert_clean(data):
    np.testing.assert_array_equal(np.hstack([data.X, data.Y]), CLEAN)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_text(text, "utf-8")
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize("path", sorted((FOLDER / "same").iterdir()), ids=lambda path: path.name)
def test_saved_forms_read_alike(path):
    assert_clean(dataset(path))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("extra-field", "Line 8 has an extra cell"),
        ("header-only", "no rows"),
        ("repeated-name", "Columns 1 and 2"),
        ("two-tables", "second table starts at line 15"),
        ("typo-in-number", r"Line 8, column 'Diameter \(mm\)': '2o.4'"),
    ],
)
def test_broken_forms_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        dataset(FOLDER / "refuse" / f"{name}.csv")


def joined(*lines):
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (TEXT + "Total,,,34343.27\nMean,,,1430.97\n", "line 26, 27, as totals"),
        (
            joined(
                "n," + HEADER,
                *(f"r{k},{x}" for k, x in enumerate(LINES)),
                "Std. Dev.," + ",".join(CLEAN.std().round(3).astype(str)),
            ),
            "line 26, as totals",
        ),
        (joined("# Data from the lab, on Monday", *LINES).replace(",", " "), "No header"),
        (
            joined(
                HEADER + ",comment",
                *(f"{line},{['ok', 'redo'][k % 2]}" for k, line in enumerate(LINES[:-1])),
                LINES[-1],
            ),
            "remarks",
        ),
        (TEXT + "\nSource: rig 7\n", "line 27, as a note"),
        (joined(HEADER, *LINES[:9], HEADER, *LINES[9:]), "line 11, as a repeated header"),
        (joined(HEADER, *LINES[:9], "# pump changed, twice, or so, it, seems", *LINES[9:]), "line 11, as comments"),
        (joined(HEADER, *LINES[:9], '# the 3 " pipe,"', "#1,2,3,4", *LINES[9:]), "line 11, 12, as comments"),
        (joined(*(f"Setting {k},{k}" for k in range(400)), "", HEADER, *LINES), "and 392 more, as titles"),
        (joined("q," + HEADER, *(f"{1970 + k // 4} Q{k % 4 + 1},{line}" for k, line in enumerate(LINES))), "a label"),
        (joined("Operator,Ada", "Run,7", "", HEADER, *LINES), "line 1, 2, as titles"),
        (joined("," + HEADER, *(f"{k},{line}" for k, line in enumerate(LINES))), "column 1, which has no name"),
        (joined("ID," + HEADER + ",Notes", *(f"{k},{line}," for k, line in enumerate(LINES))), "only numbers the rows"),
        (joined(HEADER, *LINES[:9], "1.0,2.0,3.0", *LINES[9:]), "line 11: too few cells"),
        (joined(HEADER, *(line + " Pa" for line in LINES)), "without their 'Pa'"),
        ("sep=;\n" + TEXT.replace(",", ";"), "line 1, as titles"),
        (joined(*LINES).replace(",", ";").replace(".", ","), "No header"),
        (joined("n," + HEADER, *(f"#a{k},{line}" for k, line in enumerate(LINES[:-1])), "z," + LINES[-1]), "'n'"),
        (joined(HEADER + ",id", *(f"{line},{k}" for k, line in enumerate(LINES))), "only numbers the rows"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_typed_forms_read_alike_and_say_what_was_left_out(saved, text, notice):
    data = dataset(saved(text))
    assert_clean(data)
    assert notice in " ".join(data.notices)


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace(",", "\t").replace(".", ","),
        TEXT.replace(",", "   "),
        TEXT.replace(",", " | "),
        TEXT.replace("\n", "\r"),
        TEXT.replace("3102.99", '"3,102.99"'),
        joined("0,1,2,3", *LINES),
        joined("2019,2020,2021,2022", *LINES),
        joined("450nm,550nm,650nm,drop", *LINES),
        joined("a   b   c   d", *LINES).replace(",", "   ").replace(".", ","),
    ],
    ids=range(9),
)
def test_typed_forms_read_alike_with_nothing_to_say(saved, text):
    data = dataset(saved(text))
    assert_clean(data)
    assert not data.notices


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a;b\n1,5;74.206\n2,5;980\n3,5;12.500\n", "'74.206' could have a decimal mark or a thousands"),
        ("a,b\n1,74.206\n2,980\n3,12.500\n", "'74.206' could have"),
        ("a\tb\n1\t74,206\n2\t1,980\n3\t12,500\n", "'74,206' could have"),
        (TEXT.replace("20.3,", "2o.3,"), "Line 2, column 'Diameter"),
        (TEXT.replace("248.68", "<250"), "Line 2, column 'Drop"),
        (TEXT.replace("248.68", "inf"), "infinite in line 2"),
        (
            joined("n,t,v", "a,1,2", "b,2,4", "c,3,9", "Mean,2,5", "CI95,2.5,9"),
            "Line 6 follows the statistic in line 5",
        ),
        (joined("km,time", "1,5:31", "2,10:32", "3,15:33"), "'time' could be the target"),
        (joined("time v", *(f"2024-01-0{k} 10:00:00 {k * k}" for k in range(1, 5))), "Line 2 has an extra cell"),
        (joined("t,v,w", "1,2,", "2,5,", "4,6,"), "The last column, 'w', is empty"),
        (TEXT + SUMS, "Line 26 is the sum.*--skip-line 26.*--keep-totals"),
        (TEXT + "Total,7,7,34343.27", "Line 26 is labelled a total, but only some"),
        (joined("dose,y", *["control,1.5"] * 4, *(f"{k},{k}.5" for k in range(9))), "Line 2, column 'dose': 'control'"),
        (joined("day,conc", "1,<0.01", "2,<0.01", *(f"{k},{k}.5" for k in range(9))), "Line 2, column 'conc': '<0.01'"),
        (joined(HEADER, *(line + " ± 0.1" for line in LINES)), "column 'Drop .Pa.': '248.68 ± 0.1'"),
        (joined("Lab,group 4,on,Monday", "L,g,m,T", *LINES), "--header-row 1 or --header-row 2"),
        (joined("Len,Speed,Temp,Drop", "inch,knot,Celsius,atm", *LINES), "--header-row 1 or --header-row 2"),
        (joined("blank,0.013", *(f"{k},{k}.5" for k in range(9))), "--header-row 1 or --header-row 0"),
        (joined("n,x,y", "a,1,2", "#a,2,3", "b,3,5", "a,4,4"), "Line 3 could be a comment.*--comment none"),
        (joined("x,y,note", '1,2,"', "2,3,ok", '3,5,"', "4,4,ok"), "quotation mark in line 2 runs on to line 4"),
        (joined("x,y,note", "1,2,ok", '2,3,"ok', "3,5,ok", "4,4,ok"), "Line 3 opens a quotation mark"),
        (joined("m,x,y", *["steel,1,2", "tin,2,3"] * 4, "Steel,4,1"), "'Steel' in line 10, and 'steel' in 4 others"),
        (joined("a,b,y", *["1,,2", "2,,3", "5,4,1"] * 4), "'b' has a number in only 4 of 12 rows"),
        (TEXT.replace("248.68", "248,68"), "Line 2 has an extra cell"),
        (TEXT.replace(",", ";").replace(".", ",").replace("3,7", "3.7"), "Line 3.*decimal comma"),
        (joined(HEADER, *LINES * 20, "1,2,3,4,5"), "Line 482 has an extra cell"),
        (joined("a,b", "1,2", "3,4", "", HEADER, *LINES), "second table"),
        (joined(HEADER, *LINES[:2]), "at least 3 rows"),
        (",".join(map(str, range(1500))), "limit is 1,000"),
        (joined("len,y", *["10mm,1", "20mm,4"] * 4, "20mn,4"), "Line 10.*'20mn'"),
        ("x;y\n1.5;74.206\n2.5;980\n3.5;1.200\n", "'1.200' could have"),
    ],
    ids=lambda value: "" if "\n" in value or len(value) > 60 else value,
)
def test_doubtful_forms_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        dataset(saved(text))


def test_options_settle_what_is_ambiguous(saved):
    path = saved("junk;junk\na;b\n1;74.206\n2;980\n3;12.500\n")
    assert read_table(path, decimal=",", header_row=2).b.tolist() == [74206, 980, 12500]
    assert read_table(path, decimal=".", separator=";", header_row=2).b.tolist() == [74.206, 980, 12.5]
    titled = saved(joined("Lab,group 4,Monday", "L,g,T", "1,2,4", "2,3,1"))
    assert [read_table(titled, header_row=k).shape for k in (1, 2)] == [(2, 3), (2, 3)]
    marked = saved(joined("n,x", "a,1", "#a,2", "b,7"))
    assert [read_table(marked, comment=mark).x.tolist() for mark in ("#", "none")] == [[1, 7], [1, 2, 7]]
    path.write_bytes("длина,y\n1,2\n2,3\n".encode("koi8-r"))
    assert list(read_table(path, encoding="koi8-r")) == ["длина", "y"]


@pytest.mark.parametrize("mark", [".", ","])
def test_every_digit_is_read(saved, mark):
    values = [1.2345678901234567e-21, 0.30000000000000004, 5.5]
    text = joined("a;b", *(f"{value:.40f};1" for value in values)).replace(".", mark)
    assert read_table(saved(text)).a.tolist() == values


def test_levels_stay_as_typed_but_for_spaces_and_the_form_of_accents(saved):
    rows = [*["AaBb,1.5", "Co,2.5", "CO,3.5", "é,1"] * 3, *["aabb,2"] * 2, " AaBb ,4.5", "e\u0301,2"]
    assert dataset(saved(joined("kind,y", *rows))).columns[0].levels == ("AaBb", "CO", "Co", "aabb", "é")


@pytest.mark.parametrize("names", ["Δp,y", "%Cr,%Ni", "% Cr,% Ni", "#cycles,y", "é,à", "ID,NO"])
def test_names_stay_as_typed(saved, names):
    data = dataset(saved(joined(names, "7,5", "2,4", "30,9")))
    assert f"{data.columns[0].name},{data.targets[0]}" == names


def test_labels_may_start_like_comments_or_numbers(saved):
    for levels in (("#00ff00", "#ff0000"), ("1st class", "2nd class"), ("0.5-1.0", "1.0-1.5")):
        data = dataset(saved(joined("kind,x,y", *(f"{levels[k % 7 == 0]},{k}.5,{k * k}" for k in range(21)))))
        assert data.columns[0].levels == levels and len(data) == 21


def test_a_quoted_cell_may_hold_lines_that_look_like_comments(saved):
    frame = read_table(saved('x,note,y\n1,"a\n# b\nc",2\n# "real\n2,d,3\n4,e,1\n'))
    assert frame.y.to_dict() == {2: 2, 6: 3, 7: 1}


def test_a_column_that_is_not_used_cannot_stop_the_fit(saved):
    path = saved("junk;junk;x;y\n1;74.206;1;2\n2o;980;2;5\ninf;12.500;4;3\n")
    assert select(Table.read(path, ReadOptions()), Roles(inputs=["x"])).X.ravel().tolist() == [1, 2, 4]


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip"])
def test_compressed_files(tmp_path, ending):
    CLEAN.to_csv(path := tmp_path / f"table.csv.{ending}", index=False)
    assert_clean(dataset(path))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cannot be read"):
        dataset(path)


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y/%m/%d %H:%M"])
def test_dates_count_days_from_the_first(saved, style):
    days = pd.Timestamp("2024-02-09") + pd.to_timedelta([0, 1, 5, 30], "D")
    data = dataset(saved(joined("when,y", *(f"{day:{style}},{k * k}" for k, day in enumerate(days)))))
    assert data.X.ravel().tolist() == [0, 1, 5, 30] and "'when' in days from 2024-02-09" in data.notices[0]


@pytest.mark.parametrize(
    ("text", "options", "X"),
    [
        (
            "g,t,v|a,1,2|a,2,5|a Total,3,7|b,3,4|b,5,9|b Total,8,13|Grand Total,11,20",
            {},
            [[0, 1], [0, 2], [1, 3], [1, 5]],
        ),
        ("t v|1 2,1|1 2,3|2 3,9|2 3,7", {}, [[1], [1], [2], [2]]),
        ("date,v|2024-01-01,2|2024-01-01,3|2024-01-05,6|2024-01-05,7", {}, [[0], [0], [4], [4]]),
        ("d,v|20240130,2|20240131,4|20240201,7", {"date_format": "%Y%m%d"}, [[0], [1], [2]]),
        ("date,time,v|2024-01-01,10:00,2|2024-01-01,10:30,4|2024-01-01,12:00,7", {}, [[10], [10.5], [12]]),
    ],
    ids=range(5),
)
def test_subtotals_decimal_commas_and_times(saved, text, options, X):
    assert dataset(saved(text.replace("|", "\n")), **options).X.tolist() == X


def test_times_of_day_and_doubtful_dates(saved):
    assert dataset(saved("at,y\n9:30,1\n10:45,2\n13:00:36,4\n")).X.ravel().tolist() == [9.5, 10.75, 13.01]
    path = saved("day,y\n01/02/2024,1\n02/02/2024,2\n05/02/2024,4\n")
    with pytest.raises(InputError, match=r"day or the month first.*--date-format '%d/%m/%Y'"):
        dataset(path)
    assert dataset(path, date_format="%d/%m/%Y").X.ravel().tolist() == [0, 1, 4]


def test_workbooks_and_parquet(tmp_path):
    CLEAN.to_parquet(tmp_path / "table.parquet")
    assert_clean(dataset(tmp_path / "table.parquet"))
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        (2 * CLEAN).to_excel(book, sheet_name="other")
        CLEAN.to_excel(book, sheet_name="rig", startrow=3, startcol=2, index=False)
    assert_clean(dataset(tmp_path / "table.xlsx", sheet="rig"))
    for sheet, message in [(None, "Choose one with --sheet"), ("rgi", "Did you mean 'rig'")]:
        with pytest.raises(InputError, match=message):
            dataset(tmp_path / "table.xlsx", sheet=sheet)
    for name in ("table.xlsx", "table.parquet"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:900])
        with pytest.raises(InputError, match="be read"):
            dataset(tmp_path / name)


@pytest.mark.parametrize(
    "top", ["# Pump test, March\nQ,H", "Q,H\n# run 1, cold", "Rate,100\nGain,2\nQ,H", "Q,H\nl/s,m", "# Q,H\n# l/s,m"]
)
def test_the_header_is_told_from_comments_titles_and_units(saved, top):
    frame = read_table(saved(joined(top, "1,1.125", "2,2", "3,9")))
    assert frame.to_dict("list") == {"Q": [1, 2, 3], "H": [1.125, 2, 9]}


def test_rows_that_only_resemble_totals_are_kept(saved):
    assert len(read_table(saved(joined("n,t", *(f"{2**k},{3 * 2**k}" for k in range(11)))))) == 11
    assert len(read_table(saved("setting,x\nidle,1\nlow,2\nhigh,4\nmax,9\n"))) == 4
    sums = saved("x,y\n1,2\n2,5\n3,6\n6,13\n")
    assert (len(read_table(sums, skip_lines=[5])), len(read_table(sums, keep_totals=True))) == (3, 4)
    assert len(read_table(saved("op,x\nhip,1\ntotal knee,2\nhip,4\nhemi,9\nhip,3\n"))) == 5
    assert len(read_table(saved("state,x\nRI,1\nNY,2\nSC,7\nSD,1.5\n"))) == 4


def test_parquet_with_decimals_lists_and_an_index(tmp_path):
    frame = pd.DataFrame({"x": [1, 2], "z": [Decimal("1.5"), None], "tags": [[1], [2, 3]]})
    frame.set_index("x", drop=False).to_parquet(tmp_path / "table.parquet")
    np.testing.assert_array_equal(read_table(tmp_path / "table.parquet")[["x", "z"]], [[1, 1.5], [2, np.nan]])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_large_file_with_one_accent_near_its_end(tmp_path, encoding, ending):
    x = np.random.default_rng(0).normal(size=40_000)
    lines = ["x,place,y", *(f"{value!r},{'Bern' if k else 'Genève'},{k}" for k, value in enumerate(x.tolist()))]
    (path := tmp_path / "large.csv").write_bytes(ending.join([lines[0], *lines[:0:-1]]).encode(encoding))
    frame = read_table(path)
    np.testing.assert_array_equal(frame.x, x[::-1])
    assert frame.place.iloc[-1] == "Genève" and frame.index[-1] == len(lines)


def test_an_extra_cell_far_down_a_large_file_is_refused(tmp_path):
    lines = ["x,y", *(f"{k}.5,{k % 7}" + ",9" * (k == 131_072) for k in range(140_000))]
    (path := tmp_path / "large.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="Line 131074 has an extra cell"):
        read_table(path)


def test_written_csv_reads_back_cell_for_cell_and_runs_nothing(tmp_path):
    texts = ["a,b", 'say "x"', "two\nlines", "=1+1", "\u00a0@x", "-inf", "-1e-3", "é", None] * 9000
    x = np.random.default_rng(0).normal(size=len(texts)) ** 41
    save_csv(pd.DataFrame({"=a": texts, "x,y": x, "gap": np.nan}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=a", "x,y", "gap"]
    assert [row[0] for row in rows] == [*texts[:3], "'=1+1", "'\u00a0@x", "'-inf", "-1e-3", "é", ""] * 9000
    assert [float(row[1]) for row in rows] == x.tolist() and not any(row[2] for row in rows)
