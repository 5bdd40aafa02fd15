"""The business's page and endpoint, without a browser."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from smallpool.synthetic import synthetic_customers
from smallpool_client.business.scoring import Scorer
from smallpool_client.orders.customers import customer_table
from smallpool_client.orders.settings import OrderLog
from smallpool_client.pages.endpoint import MAX_BODY, MAX_CUSTOMERS
from smallpool_client.pages.views.customer import rounded_together
from smallpool_shared.errors import SmallpoolError
from tests.support.generated import generated
from tests.support.pages import form_of, list_of, text_of, trained_home, upload, visiting

TODAY = synthetic_customers(1, 40, seed=3).drop(columns=["shop", "churned"])
TODAY["customer_id"] = [f"{k:05d}" for k in range(40)]
AS_JSON = {"Accept": "application/json"}


@pytest.fixture(scope="module")
def business(tmp_path_factory):
    return trained_home(tmp_path_factory.mktemp("home"), synthetic_customers(3, 80), "churned")


@pytest.fixture(scope="module")
def client(business):
    with visiting(business) as client:
        yield client


def records(table):
    return table.astype(object).where(table.notna(), None).to_dict("records")


def ask(client, customers, **rest):
    return client.post("/api/predict", json={"customers": customers, **rest}, headers=AS_JSON)


def exported(client, **choices):
    content = client.get("/export.csv", params=choices).content
    return pd.read_csv(io.BytesIO(content), dtype={"customer_id": str})


def copies(business):
    return sorted(path.name for path in (business.home.folder / "uploads").glob("*/*"))


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_every_page_works_for_the_other_tasks(tmp_path, task):
    old, new = generated(task, 3, 60, 30)
    new = new.drop(columns=["shop", "y"])[:30].reset_index(drop=True)
    business = trained_home(tmp_path, old, "y")
    scored = Scorer(business.home).score(new).table
    stakes = scored["probability_2" if task == "multiclass" else "prediction"]
    with visiting(business) as client:
        assert "30 " in text_of(list_of(client, new))
        table = exported(client, outcome="2", value="10", cost="1")
        order = stakes.sort_values(ascending=False)
        assert list(table["row"]) == [f"Row {k + 2}" for k in order.index]
        assert np.allclose(table["expected_gain"], 10 * order - 1)
        reasons = client.get("/customers/4").text.partition('id="reasons"')[2]
        *lines, total = map(float, re.findall(r'class="number">([-+.\d]+)', reasons))
        shown = scored["prediction"][4] if task == "regression" else None
        shown = shown or 100 * scored.filter(like="probability").loc[4].max()
        assert sum(lines) == pytest.approx(total) == pytest.approx(shown, abs=0.051)
        for path in ("/drivers", "/gained", "/health", "/sharing", "/api"):
            assert client.get(path).status_code == 200, path


def test_an_upload_never_touches_the_data_that_is_learned_from(business, client):
    def learned_from():
        facts = [getattr(business.home.facts, n) for n in ("source", "data", "revision", "local")]
        return facts, (business.home.folder / "own.csv").read_bytes()

    before = learned_from()
    for name in ("own.csv", "../../own.csv", "..", "client.db"):
        page = list_of(client, TODAY.assign(churned="yes"), name)
        assert "already has its outcome" in text_of(page)
    assert learned_from() == before and copies(business) == ["client.db"]
    assert "Add a file" in text_of(client.post("/remove")) and not copies(business)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "None of the expected columns"),
        (TODAY.assign(tenure="soon"), "row 2, column 'tenure'"),
        (TODAY.assign(tenure=TODAY["tenure"] * 1000), "another unit"),
        (",".join(f"c{k}" for k in range(1001)).encode() + b"\n" + b"1," * 1000 + b"1", "1,000"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_explained_and_the_list_stays(client, content, cause):
    list_of(client, TODAY)
    page = upload(client, content, "bad.csv")
    assert cause in text_of(page)
    assert client.post("/columns", data=form_of(page)).status_code == 400
    assert "40 customers, ranked" in text_of(client.post("/remove", data=form_of(page)))


def test_column_names_are_remembered_but_one_files_encoding_is_not(client):
    file = TODAY.rename(columns={"recency": "Inactivité"}).to_csv(index=False).encode("cp1252")
    page = upload(client, file)
    assert "cannot be read yet" in text_of(page)
    form = form_of(client.post("/reading", data=form_of(page) | {"encoding": "cp1252"}))
    assert "twice" in text_of(client.post("/columns", data=form | {"column-2": "tenure"}))
    assert client.post("/columns", data=form | {"column-2": "Inactivité"}).status_code == 200
    assert "Inactivité is" in text_of(list_of(client, file.decode("cp1252").encode()))
    upload(client, file)
    assert "no longer waiting" in text_of(client.post("/columns", data=form))
    list_of(client, TODAY)


def test_a_users_text_stays_text(client):
    names = ["<script>alert(1)</script>", "=1+1", *TODAY["customer_id"][2:]]
    table = TODAY.assign(customer_id=names, **{'"><img src=x>': 1})
    pages = [upload(client, table, "<b>.csv"), list_of(client, table), client.get("/customers/0")]
    pages.append(client.get("/", params={"search": "<script>a", "value": '"><img src=x>'}))
    assert not any("<img" in page.text or "<script>a" in page.text for page in pages)
    assert names[0] in text_of(pages[2]) and "1 of 40 match" in text_of(pages[3])
    assert "'=1+1" in list(exported(client)["customer_id"])
    sheet = load_workbook(io.BytesIO(client.get("/export.xlsx?sort=customer").content)).active
    assert [cell.value for cell in sheet["A"]][1:] == sorted(names)
    assert {cell.data_type for cell in sheet["A"]} == {"s"}


def test_customers_sort_by_the_numbers_in_their_ids(client):
    names = ["9", "10", "c2", "C9", "C10", "C10-2", "C10-11", "C100"]
    list_of(client, TODAY[:8].assign(customer_id=names[::-1]))
    assert list(exported(client, sort="customer")["customer_id"]) == names


def test_an_outcome_of_0_or_1_is_put_in_words(client):
    list_of(client, TODAY)
    pattern = r"“churned” (?:down to|will be) (.*?) ?\."
    said = {re.search(pattern, text_of(client.get(f"/customers/{k}")))[1] for k in range(40)}
    assert "no or yes" in said and said <= {"no", "yes", "no or yes"}


def test_the_sample_customer_is_a_usual_one(business, client):
    (sample,) = client.get("/openapi.json").json()["components"]["schemas"]["Customer"]["examples"]
    own = pd.read_csv(business.home.folder / "own.csv")
    for name in ("tenure", "recency", "monetary"):
        assert own[name].quantile(0.15) < sample[name] < own[name].quantile(0.85)


def test_odd_choices_get_a_plain_answer(client):
    list_of(client, TODAY)
    assert "Page 2 of 2" in text_of(client.get("/?page=999&sort=-gain"))
    assert "0 of 40 match" in text_of(client.get("/?search=(["))
    for query in ("value=lots", "value=-1", "cost=3", "value=5&success=300", "value_column=plan"):
        assert 'class="notice bad"' in client.get(f"/?{query}").text, query
    for path in ("/customers/40", "/customers/-1", "/?sort=x", "/export.exe"):
        assert client.get(path).status_code in (400, 422), path


def test_the_endpoint_equals_scoring_a_file(business, client):
    expected = Scorer(business.home).score(TODAY).table
    answer = ask(client, records(TODAY), offer={"value": "monetary", "cost": 5}).json()
    got = pd.DataFrame(answer["predictions"])
    pd.testing.assert_frame_equal(got[expected.columns], expected, check_dtype=False)
    gains = expected["probability"] * TODAY["monetary"] - 5
    assert np.allclose(got["expected_gain"], gains, equal_nan=True) and gains.isna().any()
    (alone,) = ask(client, records(TODAY[7:8])).json()["predictions"]
    assert alone["probability"] == pytest.approx(expected["probability"][7])
    described = client.get("/openapi.json").json()
    schemas = described["components"]["schemas"]
    assert list(described["paths"]) == ["/api/predict"]
    assert set(re.findall(r"schemas/(\w+)", str(described))) <= schemas.keys()
    assert set(got.columns) - {"customer_id"} <= schemas["Prediction"]["properties"].keys()
    assert ask(client, schemas["Customer"]["examples"]).status_code == 200


def test_the_endpoint_refuses_bad_questions(client):
    (one,) = records(TODAY[:1])
    for customers, status, cause in [
        ([], 422, "at least 1"),
        ([{"a": 1}] * (MAX_CUSTOMERS + 1), 422, "at most 10000"),
        ([one | {"tenure": [1]}], 422, "tenure"),
        ([one | {"tenure": "soon"}], 400, "row 1, column 'tenure'"),
        ([{"tenure": 3}], 400, "lack 'recency'"),
        ([one, {"tenure": 3}], 400, "Customer 2"),
        ([{"a": "x" * MAX_BODY}], 413, "10 MB"),
    ]:
        answer = ask(client, customers)
        assert answer.status_code == status and cause in answer.json()["error"]
    assert client.post("/api/predict", content=b"{").status_code == 422


def test_scoring_names_values_that_the_model_cannot_follow(business, client):
    columns = business.schema().columns
    category = next(column for column in columns if column.type == "category")
    number = next(column for column in columns if column.type == "number")
    usual = pd.read_csv(business.home.folder / "own.csv")[:12].drop(columns="churned")
    before = set(Scorer(business.home).score(usual).notes)
    assert not any(number.name in note or category.name in note for note in before)
    for table, words in [
        (usual.assign(**{category.name: "Deluxe"}), "holds 'Deluxe' in 12 of its rows"),
        (usual.assign(**{number.name: None}), "is blank in every row"),
        (usual[:5].assign(**{number.name: 100 * number.high}), "in another unit"),
        (usual[:1].assign(**{number.name: 100 * number.high}), "is outside"),
    ]:
        (note,) = set(Scorer(business.home).score(table).notes) - before
        assert words in note and words in " ".join(ask(client, records(table)).json()["notes"])


def test_a_business_with_no_outcomes_is_told_of_a_missing_column(tmp_path):
    business = trained_home(tmp_path, synthetic_customers(3, 40), "churned")
    TODAY.assign(churned=None).to_csv(tmp_path / "own.csv", index=False)
    business.use(business.source(), business.source().load())
    business.adapt()
    notes = Scorer(business.home).score(TODAY.drop(columns="recency")).notes
    assert any(note.startswith("Nothing matches 'recency'") for note in notes)


def test_forgetting_knows_a_customer_who_was_only_scored(business):
    Scorer(business.home).score(TODAY[:1].assign(customer_id="Once"))
    with pytest.raises(SmallpoolError, match="blank"):
        business.forget(["Once", " "])
    assert business.forget(["once", "Once"]) == ["once"]
    Scorer(business.home).score(TODAY[:1].assign(customer_id="ann@shop.example"))
    assert business.forget(["Bo@shop.example", "Ann@Shop.example"]) == ["Bo@shop.example"]


def test_forgetting_erases_added_files_and_keeps_the_customer_off_the_list(business, client):
    list_of(client, TODAY)
    business.forget(["00007"])
    assert not copies(business) and "Add a file" in text_of(client.get("/"))
    list_of(client, TODAY)
    assert set(TODAY["customer_id"]) - set(exported(client)["customer_id"]) == {"00007"}


def test_without_a_file_todays_customers_in_the_own_data_are_listed(business, client):
    client.post("/remove")
    own = pd.read_csv(file := business.home.folder / "own.csv")
    pd.concat([own, TODAY[10:22]]).to_csv(file, index=False)
    said = text_of(client.get("/"))
    assert "12 customers, ranked" in said and "80 whose outcome is known" in said


def test_an_order_log_is_ranked_and_later_outcomes_reach_the_health_page(tmp_path):
    rng = np.random.default_rng(0)
    who = rng.integers(0, 300, 2500)
    days = pd.to_timedelta(rng.integers(0, rng.integers(100, 600, 300)[who]).clip(max=400), "D")
    log = pd.DataFrame({"customer": who, "date": pd.Timestamp("2024-01-01") + days})
    log["amount"] = rng.integers(5, 90, len(log))
    table = customer_table(log, OrderLog())
    table["shop"] = table["customer_id"].astype(int) % 3
    business = trained_home(tmp_path, table.dropna(subset="churned"), "churned")
    with visiting(business) as client:
        odd = log.rename(columns={"date": "Sold On", "amount": "Takings"})
        form = form_of(upload(client, odd)) | {"orders": "on"}
        page = client.post("/reading", data=form)
        assert "which column holds each order's date" in text_of(page) and "--map" not in page.text
        assert 'value="customer" selected' in page.text and 'value="Sold On"' in page.text
        page = client.post("/reading", data=form | {"date": "Sold On", "amount": "Takings"})
        assert "date from 'Sold On', amount from 'Takings'" in text_of(page)
        said = text_of(client.post("/columns", data=form_of(page)))
        assert f"{log['customer'].nunique()} customers, ranked" in said
        assert f"the orders of {log['customer'].nunique()} customers." in text_of(page)
        assert "Left out" not in said and "To learn from" not in said + text_of(page)

        new = table.dropna(subset="churned").drop(columns="shop")[:60]
        new = new.assign(customer_id=[f"new-{k}" for k in range(60)], monetary=new["monetary"] + 1)
        list_of(client, new.drop(columns="churned"))
        pd.concat([pd.read_csv(file := tmp_path / "own.csv"), new]).to_csv(file, index=False)
        business.refresh()
        assert "60 predictions have met an outcome" in text_of(client.get("/health"))


def test_rounded_amounts_add_up():
    for amounts in np.random.default_rng(0).normal(0, 3, (200, 12)):
        whole = rounded_together(amounts)
        assert whole.sum() == round(amounts.sum()) and np.abs(whole - amounts).max() < 1
