import json
from pathlib import Path

import pytest

from recgate.cli import main
from recgate.config import load


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(text, *options):
    Path("log #1.csv").write_text(text, encoding="utf-8")
    assert main(["init", "log #1.csv", *options]) == 0
    assert "url" not in Path("recgate.yaml").read_text(encoding="utf-8")
    return load()


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("OrderID,Created At,ProductID,CustomerID", ["CustomerID", "ProductID", "Created At"]),
        ("Số,Thời gian,Mã sản phẩm,Mã khách hàng", ["Mã khách hàng", "Mã sản phẩm", "Thời gian"]),
        ("null,{when}: #,what,rating", ["null", "what", "{when}: #", "rating"]),
    ],
)
def test_columns_are_guessed_by_name_and_then_by_content(header, expected):
    config = init(f"Exported,today\n{header}\n1,2024-01-13,a,7\n2,2024-01-14,b,8\n")
    assert list(config.logs.columns.values()) == expected
    assert (config.logs.where, config.split.exclude_seen) == (None, None)
    assert list(config.models) == ["popular", "mf"]


def test_a_file_without_a_header_keeps_its_first_row(capsys):
    config = init("1::1::5::978300760\n2::1::3::978302109\n", "--json")
    assert config.logs.columns == {
        "user_id": "column1",
        "item_id": "column2",
        "timestamp": "column4",
        "value": "column3",
    }
    assert json.loads(capsys.readouterr().out)["rows"] == 2


def test_anonymous_rows_returns_and_repeat_purchases_are_handled():
    config = init("user,item,date,qty\n1,a,2024-01-01,1\n1,a,2024-02-01,2\n,a,2024-02-01,1\n1,b,2024-02-02,-1\n")
    assert config.logs.where == "user_id is not null and value > 0"
    assert config.split.exclude_seen is False


@pytest.mark.parametrize("amount", ["1.2E+3", "1 234,5", "1\u202f234,5"])
def test_a_value_is_found_however_its_numbers_are_written(amount):
    assert init(f"user;item;date;amount\n1;a;2024-01-01;{amount}\n1;b;2024-01-02;-{amount}\n").logs.where == "value > 0"


def test_a_click_before_a_purchase_is_no_repeat_and_needs_no_amount(capsys):
    rows = ["1,a,2024-01-01,Click,", "1,a,2024-01-02,purchase,5", "1,a,2024-01-03,refund,-5"]
    config = init("\n".join(["user,item,date,action,amount", *rows]))
    assert (config.logs.relevance, config.split.exclude_seen) == ({"click": 1, "purchase": 3}, None)
    assert "2 events" in capsys.readouterr().out


def test_an_ambiguous_log_writes_nothing_until_it_is_settled(capsys):
    Path("log.csv").write_text("a,b,date\n1,2,01/02/2024\n")
    assert main(["init", "log.csv"]) == 3
    assert "time_format" in capsys.readouterr().err
    assert main(["init", "log.csv", "--time-format", "%d/%m/%Y", "--column", "user_id=b"]) == 0
    assert (load().logs.time_format, load().logs.columns["item_id"]) == ("%d/%m/%Y", "a")


def test_a_config_is_never_overwritten():
    Path("log.csv").write_text("user,item,date\n1,a,2024-01-01\n")
    Path("recgate.yaml").write_text("name: mine")
    assert main(["init", "log.csv"]) == 2
    assert Path("recgate.yaml").read_text() == "name: mine"


@pytest.mark.parametrize(
    ("log", "rows", "exclude_seen"),
    [("online-retail/online_retail.parquet", 266_518 + 131_406, False), ("movietweetings/ratings.dat", 100_000, None)],
)
def test_public_logs(log, rows, exclude_seen, public_data, capsys):
    assert main(["init", str(public_data / log), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == rows
    assert load().split.exclude_seen is exclude_seen


def test_what_was_only_shown_and_ids_that_mean_nothing_are_left_out(capsys):
    rows = [
        "1,a,2024-01-01,Impression",
        "1,b,2024-01-02,click",
        "NULL,b,2024-01-02,click",
        "2,b,2024-01-03,order_failed",
    ]
    config = init("\n".join(["user,item,date,action", *rows]))
    assert config.logs.where == "user_id <> 'NULL' and lower(event) not in ('impression', 'order_failed')"
    assert "1 events" in capsys.readouterr().out


def test_order_numbers_and_signup_dates_are_not_taken_for_the_logs_columns():
    config = init("order_id,signup_date,who,what,order_date\n1,2020-01-01,x,y,2024-01-01\n")
    assert config.logs.columns == {"user_id": "who", "item_id": "what", "timestamp": "order_date"}


@pytest.mark.parametrize(
    "header",
    [
        "user_id,event_id,created_at,event_duration",
        "borrower,ordered_dish,updated_at,signup_date",
        "who,what,registration_date,birthday",
    ],
)
def test_a_word_inside_a_name_misleads_no_guess(header):
    last = "2020-01-05" if header.endswith(("date", "day")) else "17"
    config = init(f"{header}\nu,i,2024-01-01,{last}\nv,i,2024-01-02,{last}\n")
    assert list(config.logs.columns.values()) == header.split(",")[:3]


def test_events_are_graded_by_their_most_telling_word():
    grades = {"unlock": 1, "view_cart": 1, "add_to_cart_click": 2, "checkout": 2, "checkout_purchase": 3}
    config = init("user,item,date,event\n" + "".join(f"u,i,2024-01-01,{event}\n" for event in [*grades, "unlike"]))
    assert config.logs.relevance == grades
