"""tests/test_stored_formats.py has the receipt of the first release."""

import json

import pytest

from ai_rocm.environment.receipt import Receipt, Wishes, read_receipt, receipt_path, write_receipt
from ai_rocm.errors import BadInput


def changed(prefix, receipt, /, **fields):
    write_receipt(prefix, receipt)
    document = json.loads(receipt_path(prefix).read_bytes())
    receipt_path(prefix).write_text(json.dumps(document | fields))
    return read_receipt(prefix)


@pytest.mark.parametrize(("name", "value"), [("backend", None), ("gfx", [1]), ("guard", "no"), ("wishes", 7)])
def test_a_wrong_field_is_named(name, value, tmp_path):
    with pytest.raises(BadInput, match=f'wrong or missing "{name}"'):
        changed(tmp_path, Receipt("linux-64", "cpu"), **{name: value})


def test_wishes_come_back_from_the_flags_alone(tmp_path):
    receipt = Receipt(
        "win-64", "rocm", wishes=Wishes("rocm", ("gfx1100", "gfx1201"), "7.2.1", ("llm",), True)
    )
    assert changed(tmp_path, receipt, wishes=None) == receipt


def test_a_moved_environment_is_not_complete(tmp_path):
    receipt = Receipt("linux-64", "cpu", complete=True, prefix=str(tmp_path))
    assert changed(tmp_path, receipt).complete
    assert not changed(tmp_path, receipt, prefix=str(tmp_path / "where it was")).complete
