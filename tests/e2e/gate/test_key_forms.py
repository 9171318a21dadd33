"""A key in a URL is denied only if it is absent in each way that it could be meant."""

import base64
import uuid

import pytest

from e2e.harness.databases import Mysql
from rig.process import wait_until

ID = uuid.UUID("01563e3a-b5d3-d676-4c61-efb99302bd5b")
ULID = "01ARZ3NDEKTSV4RRFFQ69G5FAV"  # The same bytes.
EXACT = {"table": "t", "false_positive_rate": 1e-9, "miss_allowance": 0}


def swapped(value):
    return value.bytes[6:8] + value.bytes[4:6] + value.bytes[:4] + value.bytes[8:]


def binary_table(db, *values):
    db.sql(f"CREATE TABLE t (k {'VARBINARY(99)' if isinstance(db, Mysql) else db.binary_type} PRIMARY KEY, n INT,"
           " UNIQUE (n, k))")
    for value in values:
        db.sql("INSERT INTO t VALUES (?, 7)", value)
    return db.log_old_rows("t")


def guards(name, **settings):
    """One on a key of one column, and one on a key of two."""
    return {name: {**EXACT, "key": "k", **settings,
                   "routes": [f"/{name}/{{key}}", f"/{name}/{{key}}.json", f"/{name}/s/{{key}}-{{slug}}"]},
            f"{name}2": {**EXACT, "key": ["n", "k"], "routes": [f"/{name}2/{{n}}/{{k}}"], **settings}}


def passes(daemon, guard, text):
    """The gate and the check of the clients' middleware must agree, also when the key has two columns."""
    answers = [daemon.request("GET", f"/v1/gate/{path}/{text}").status == 200 for path in (guard, f"{guard}2/7")]
    for name, key in [(guard, text), (f"{guard}2", [7, text])]:
        answers += daemon.request("POST", f"/v1/check/{name}?from_url=1", {"keys": [key]}).data
    assert len(set(answers)) == 1, (guard, text, answers)
    return answers[0]


def test_a_uuid_in_any_order_of_its_bytes(db, serve):
    ids = [uuid.uuid4() for _ in range(3)]
    binary_table(db, ids[0].bytes, swapped(ids[1]), ids[2].bytes_le)
    daemon = serve(db, guards=guards("hex") | guards("plain", uuid="plain") | guards("swapped", uuid="swapped"))
    for guard in ("hex", "plain", "swapped"):
        assert all(passes(daemon, guard, text) for each in ids for text in (str(each), each.hex.upper()))
        new = uuid.uuid4()
        assert not passes(daemon, guard, str(new))
        db.sql("INSERT INTO t VALUES (?, 7)", swapped(new))
        assert passes(daemon, guard, str(new))


def test_text_in_a_binary_column(db, serve):
    stored = str(uuid.uuid4())
    binary_table(db, b"1984", b"Main_Page", b"2001-film", b"1999.json", b"\xca\xfe", ID.bytes, stored.encode())
    daemon = serve(db, guards=guards("wiki") | guards("strict", malformed_keys="reject"))
    for guard in ("wiki", "strict"):
        found = ["1984", "Main_Page", "cafe", "0xCAFE", stored, ULID, base64.urlsafe_b64encode(ID.bytes).decode()]
        assert [text for text in found if not passes(daemon, guard, text)] == []
        assert not passes(daemon, guard, "1985")
        assert [daemon.request("GET", f"/v1/gate/{guard}/{path}").status for path in (
            "1984.json", "1999.json", "1985.json", "s/2001-film-x", "s/2002-film-x")] == [200, 200, 404, 200, 404]
        assert daemon.request("GET", f"/v1/gate/{guard}/{'ab' * 1500}").status == 200  # Too long in hex.
    assert [passes(daemon, guard, "No_Page") for guard in ("wiki", "strict")] == [True, False]


def test_a_uuid_as_text_with_or_without_dashes(db, serve):
    bare, dashed = uuid.uuid4(), uuid.uuid4()
    db.sql("CREATE TABLE t (k VARCHAR(36) PRIMARY KEY, n INT, UNIQUE (n, k))")
    db.sql("INSERT INTO t VALUES (?, 7), (?, 7)", bare.hex, str(dashed))
    daemon = serve(db, guards=guards("g"))
    texts = [str(bare), str(bare).upper(), dashed.hex, str(dashed), str(uuid.uuid4())]
    assert [passes(daemon, "g", text) for text in texts] == [True] * 4 + [False]


def test_a_real_row_waits_for_no_fence_and_a_deleted_one_is_learned(sqlite, serve):
    daemon = serve(binary_table(sqlite, swapped(ID)), guards=guards("g"))
    assert passes(daemon, "g", str(ID)) and passes(daemon, "g", "No_Page")
    totals = daemon.status()["totals"]
    assert (totals["passed"], totals["filter"]) == (4, 0)
    sqlite.sql("DELETE FROM t")
    wait_until(lambda: daemon.request("GET", f"/v1/gate/g/{ID}").status == 404)
    sqlite.sql("INSERT INTO t VALUES (?, 7)", ID.bytes_le)
    assert passes(daemon, "g", str(ID))


@pytest.mark.parametrize("keys", [[], ["ab", "cd"]])
def test_a_check_from_a_url_takes_one_key(sqlite, serve, keys):
    daemon = serve(binary_table(sqlite), guards=guards("g"))
    assert daemon.request("POST", "/v1/check/g?from_url=1", {"keys": keys}).status == 400


def test_shadow_mode_marks_a_key_only_if_all_its_meanings_are_absent(sqlite, serve):
    daemon = serve(binary_table(sqlite, b"1984"), guards=guards("g", shadow=True))
    replies = [daemon.request("POST", "/v1/check/g?from_url=1", {"keys": [key]}) for key in ("1984", "1985")]
    assert [(reply.data, reply.headers["Keysieve-Would-Deny"]) for reply in replies] == [
        ([True], None), ([True], "true")]


def test_a_column_that_has_the_text_of_uuids_though_the_config_says_bytes(db, serve):
    daemon = serve(binary_table(db, str(ID).encode()), guards=guards("g", uuid="plain"))
    assert passes(daemon, "g", str(ID)) and not passes(daemon, "g", str(uuid.uuid4()))
