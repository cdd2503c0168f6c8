"""A column, a label or a block of rows is judged as a whole, and what has two readings is refused."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from punn import InputError, ProductUnitRegressor, read_table

rng = np.random.default_rng(0)
ROWS = pd.DataFrame(rng.uniform(10, 90, (12, 2)).round(1), [f"s{k}" for k in range(12)], ["load", "wear"])
STATISTICS = {
    "N": ROWS.count(),
    "Mean": ROWS.mean(),
    "SD": ROWS.std(),
    "SEM": ROWS.sem(),
    "CV%": 100 * ROWS.std() / ROWS.mean(),
    "Min": ROWS.min(),
    "Total": ROWS.sum(),
}


def lines(frame):
    return frame.to_csv(header=False, float_format="%.5g").splitlines()


def summary(*names, labels=None):
    return lines(pd.DataFrame([STATISTICS[name] for name in names], labels or names))


@pytest.fixture
def read(tmp_path):
    def read(*rows, **options):
        (tmp_path / "table.csv").write_text("\n".join(rows) + "\n", "utf-8")
        return read_table(tmp_path / "table.csv", **options)

    return read


@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("names", ["N Mean SD", "Mean SD SEM CV% N", "Total", "Min Mean", "SD", "Total N"])
def test_a_block_of_statistics_is_left_out(read, names, above):
    parts = [summary(*names.split()), lines(ROWS)]
    assert read("sample,load,wear", *parts[not above], *parts[above]).wear.tolist() == ROWS.wear.tolist()


def test_each_groups_statistics_are_left_out(read):
    groups = [pd.concat([part, part.agg(["mean", "std"])]) for part in (ROWS[:4], ROWS[4:8], ROWS[8:])]
    assert read("sample,load,wear", *lines(pd.concat(groups))).wear.tolist() == ROWS.wear.tolist()


@pytest.mark.parametrize("grand", [[], summary("Total")], ids=["subtotals", "and a grand total"])
@pytest.mark.parametrize("size", [2, 4, 6])
def test_subtotals_are_left_out(read, size, grand):
    parts = [ROWS[start : start + size] for start in range(0, 12, size)]
    groups = pd.concat([pd.concat([part, part.sum().to_frame("Total").T]) for part in parts])
    assert read("sample,load,wear", *lines(groups), *grand).wear.tolist() == ROWS.wear.tolist()


def test_a_groups_statistics_may_repeat_its_dose(read):
    parts = enumerate((ROWS[:4], ROWS[4:8], ROWS[8:]), 1)
    groups = pd.concat([pd.concat([part, part.agg(["mean", "std"])]).assign(load=dose) for dose, part in parts])
    assert read("sample,dose,wear", *lines(groups)).wear.tolist() == ROWS.wear.tolist()


@pytest.mark.parametrize(
    ("top", "bottom", "skipped"),
    [
        ([], summary("Mean", "SD", labels=["Moyenne", "Écart-type"]), [14, 15]),
        ([], summary("N", "Mean", "SD", labels=["Anzahl", "Mean", "SD"]), [14]),
        ([], summary("Mean", "SD", labels=["", ""]), [14, 15]),
        ([], [*summary("Mean"), "95% CI,9.1,11.7"], [15]),
        ([], ["Average,1.5,2.5"], [14]),
        ([], summary("Mean", labels=["Moyenne"]), [14]),
        ([], ["Total,200.5,300.5", "Total,310.5,290.5"], [14, 15]),
        ([f"Total,{ROWS.load.sum():.1f},5.9"], [], [2]),
        (summary("Total", labels=["World"]), [], [2]),
    ],
    ids=range(9),
)
def test_what_may_be_a_summary_is_refused_with_advice_that_works(read, top, bottom, skipped):
    rows = ["sample,load,wear", *top, *lines(ROWS), *bottom]
    with pytest.raises(InputError, match="add " + " ".join(f"--skip-line {line}" for line in skipped) + r"\. If"):
        read(*rows)
    assert read(*rows, skip_lines=skipped).wear.tolist() == ROWS.wear.tolist()
    assert len(read(*rows, keep_totals=True)) == len(rows) - 1


def test_a_level_that_is_named_like_a_statistic_keeps_every_row(read):
    teams = np.resize(["NY", "LA", "SF", "TB", "SD"], 60)
    hits = np.where(np.arange(60) < 40, np.arange(60) % 7 + 1, 0)
    assert len(read("team,games,hits", *(f"{team},{2 * k},{k}" for team, k in zip(teams, hits, strict=True)))) == 60


def test_whole_rows_under_the_last_number_are_not_notes(read):
    assert (
        len(read("value,suit", *(f"{value},heart" for value in [*range(2, 11), *"JQKA"]), categorical=["value"])) == 13
    )


DAYS = pd.date_range("2024-05-01 09:00", periods=40, freq="31h")


@pytest.mark.parametrize(
    "written",
    [
        lambda t: f"{t:%m/%d/%y %I:%M:%S %p}",
        lambda t: f"{t.month}/{t.day}/{t:%y} {t.hour}:00",
        lambda t: f"{t.day}/{t.month}/{t:%y} {t.hour}:00",
        lambda t: f"{t.day}-{t:%b-%y %H:%M}",
        lambda t: f"{t.day} {t:%B %Y %H:%M}",
        lambda t: f"{t:%b} {t.day}, {t:%Y %I:%M %p}",
        lambda t: f"{t:%d/%m/%Y %I:%M %p}",
        lambda t: f"{t:%Y-%m-%d %I:%M %p}",
        lambda t: f"{t:%m/%d/%y, %I:%M%p}",
    ],
)
def test_dates_are_read_in_the_one_way_that_fits_them_all(read, written):
    frame = read("when;y", *(f"{written(day)};{k}.5" for k, day in enumerate(DAYS)), dates=["when"])
    assert frame.when.dt.tz_localize(None).tolist() == DAYS.tolist()


def times(read, texts, **options):
    return read("at,y", *(f"{text},{k}.5" for k, text in enumerate(texts.split("|"))), dates=["at"], **options)["at"]


@pytest.mark.parametrize(("step", "style"), [("ME", "%d/%m/%y"), ("13D", "%d/%m/%y"), ("MS", "%d-%b-%y")])
def test_dates_in_order_have_the_year_last(read, step, style):
    days = pd.date_range("2015-01-01", periods=60, freq=step, tz="UTC")
    assert times(read, "|".join(days.strftime(style))).tolist() == days.tolist()


def test_years_of_two_digits_stay_in_one_era(read):
    assert times(read, "15/06/55|15/06/65|15/06/75|15/06/99|15/06/05").dt.year.tolist() == [
        1955,
        1965,
        1975,
        1999,
        2005,
    ]


@pytest.mark.parametrize(
    ("texts", "options", "minutes"),
    [
        ("1:00 PM|11:30 AM|12:15 AM", {}, [780, 690, 15]),
        ("48:30|59:30|1:02:30", {}, [48.5, 59.5, 62.5]),
        ("0:58.5|1:01.5|2:00.0", {}, [0.975, 1.025, 2]),
        ("5:30|75:30|1:30:00", {"date_format": "%M:%S"}, [5.5, 75.5, 90]),
        ("12:30|36:00|48:30", {"date_format": "%H:%M"}, [750, 2160, 2910]),
    ],
)
def test_clocks_and_stopwatches(read, texts, options, minutes):
    assert (times(read, texts, **options) / pd.Timedelta(minutes=1)).tolist() == pytest.approx(minutes)


@pytest.mark.parametrize(
    ("texts", "advice"),
    [
        ("24-03-13|24-03-14|24-03-15", "%y-%m-%d"),
        ("21/01/15|21/06/15|22/01/15|22/06/15", "%y/%m/%d"),
        ("24-Mar-10|24-Mar-11|24-Mar-12", "%y-%b-%d"),
        ("22:00|23:00|00:00|01:00", "%H:%M"),
        ("11:30|12:00|12:30|1:00", "%H:%M"),
        ("12:30|36:00|48:30", "%M:%S"),
        ("10:30|20:00|1:02:00", "%M:%S"),
        ("1/5/24 9:00|1/6/24 9:00|1/7/24 9:00", "%m/%d/%y %H:%M"),
        ("15/06/35|15/06/65|15/06/99", "%d/%m/%y"),
    ],
)
def test_times_with_two_readings_are_refused_with_advice_that_works(read, texts, advice):
    with pytest.raises(InputError, match=f"--date-format '{advice}'"):
        times(read, texts)
    assert times(read, texts, date_format=advice).notna().all()


def predictions(punn_cli, *arguments):
    status, output, errors = punn_cli("predict", *arguments)
    assert status == 0, errors
    return pd.read_csv(io.StringIO(output))


@pytest.mark.parametrize(
    ("style", "options"), [("%m/%d/%Y", []), ("%y-%m-%d", ["--date-format", "%y-%m-%d"]), ("%d/%m/%y", [])]
)
def test_a_model_reads_dates_as_its_fit_did(punn_cli, style, options):
    days = pd.date_range("1961-03-01", periods=20)
    table = pd.DataFrame({"day": days.strftime(style), "y": np.arange(20) + 0.5})
    table.to_csv("all.csv", index=False)
    table[1:2].to_csv("one.csv", index=False)
    table.assign(day=days).to_csv("iso.csv", index=False)
    punn_cli("fit", "all.csv", "--form", "line", "--out", "model.json", *options)
    assert predictions(punn_cli, "model.json", "one.csv").y_predicted.tolist() == pytest.approx([1.5])
    assert predictions(punn_cli, "model.json", "iso.csv").y_predicted.tolist() == pytest.approx(table.y.tolist())


@pytest.mark.parametrize("separator", [";", ",", "\t"])
@pytest.mark.parametrize("order", [1, -1])
def test_thousands_are_doubted_wherever_they_start(read, separator, order):
    counts = [f"{k:,}".replace(",", ".") for k in range(1, 3000)][::order]
    with pytest.raises(InputError, match="decimal mark or a thousands"):
        read(f"n{separator}cost", *(f"{count}{separator}5" for count in counts))


def test_a_decimal_comma_may_first_show_late(read):
    assert read("n;cost", *(f"{k};5" for k in range(2000)), "7;5,25").cost.iloc[-1] == 5.25


def test_a_file_of_comments_is_refused(read):
    with pytest.raises(InputError, match="only comments"):
        read("# note, with, commas")


@pytest.mark.parametrize("name", ["PAR1", "PAR1 level", "BZh"])
def test_a_name_may_start_like_a_binary_format(read, name):
    assert list(read(f"{name},y", "1,2", "2,5")) == [name, "y"]


@pytest.fixture
def percent_model(punn_cli):
    pd.DataFrame({"humidity": ["10%", "20%", "40%", "80%"], "gain": ["2%", "4%", "8%", "16%"]}).to_csv(
        "fit.csv", index=False
    )
    punn_cli("fit", "fit.csv", "--form", "k*humidity", "--out", "model.json")


def test_a_sheets_percentages_are_read_as_the_model_was_fitted(punn_cli, percent_model):
    book = openpyxl.Workbook()
    for row in (["humidity", "gain"], [0.2, 0.04], [30, 6], [40, 8]):
        book.active.append(row)
    book.active["A2"].number_format = book.active["B2"].number_format = "0.0%"
    book.active["A3"].number_format = '0"%"'
    book.save("new.xlsx")
    assert predictions(punn_cli, "model.json", "new.xlsx").gain_predicted.tolist() == pytest.approx([4, 6, 8])
    solved = predictions(punn_cli, "model.json", "new.xlsx", "--solve", "humidity").humidity_solved
    assert solved.tolist() == pytest.approx([20, 30, 40])


def test_plain_fractions_are_not_taken_for_percent(punn_cli, percent_model):
    pd.DataFrame({"humidity": [0.2, 0.4]}).to_csv("new.csv", index=False)
    assert "percent or fractions" in punn_cli("predict", "model.json", "new.csv")[2]
    pd.DataFrame({"gain": [0.04, 0.1]}).to_csv("new.csv", index=False)
    assert "percent or fractions" in punn_cli("predict", "model.json", "new.csv", "--solve", "humidity")[2]


@pytest.mark.parametrize("warned", [True, False])
def test_a_model_of_format_1_predicts_its_own_percentages(punn_cli, percent_model, tmp_path, warned):
    content = json.loads((tmp_path / "model.json").read_text()) | {"version": 1}
    del content["model"]["columns"][0]["unit"]
    content["model"]["warnings"] *= warned
    (tmp_path / "old.json").write_text(json.dumps(content))
    assert predictions(punn_cli, "old.json", "fit.csv").gain_predicted.tolist() == pytest.approx([2, 4, 8, 16])


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["p", "q"])], ids=["categorical", "enum"])
def test_polars_categories(kind):
    X = pl.DataFrame({"x": [1.0, 2, 3, 4, 5, 6], "g": pl.Series([*"pqpqpq"], dtype=kind)})
    y = [1, 6, 3, 12, 5, 18]
    assert ProductUnitRegressor(form="k[g]*x").fit(X, y).predict(X) == pytest.approx(y)


def test_a_period_counts_from_its_start(tmp_path):
    X, y = pd.DataFrame({"month": pd.period_range("2024-01", periods=4, freq="M")}), [1, 32, 61, 92]
    model = ProductUnitRegressor(form="line").fit(X, y)
    assert model.parameters_.value.tolist() == pytest.approx([1, 1])
    assert model.predict(X) == pytest.approx(y)
    X.to_parquet(tmp_path / "months.parquet")
    assert model.predict(read_table(tmp_path / "months.parquet", dates=["month"])) == pytest.approx(y)


def test_arrow_dictionaries_are_categories_and_lists_are_refused():
    levels = pd.Series([*"pqpqpq"], dtype=pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string())))
    X, y = pd.DataFrame({"x": [1.0, 2, 3, 4, 5, 6], "g": levels}), [1, 6, 3, 12, 5, 18]
    assert ProductUnitRegressor().fit(X, y).predict(X) == pytest.approx(y)
    with pytest.raises(InputError, match="'g' holds lists"):
        ProductUnitRegressor().fit(X.assign(g=[[1, 2]] * 6), y)
