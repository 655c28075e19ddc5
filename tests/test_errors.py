"""A failure that becomes a warning or a record takes no password along."""

from ai_rocm.errors import AiRocmError, Notice

ADDRESS, MASKED = "https://ann:hunter2@mirror.test/nodes", "https://****@mirror.test/nodes"


def test_a_summary_has_the_message_and_the_end_of_the_evidence():
    error = AiRocmError("It failed", evidence=["one", "two", "three", ADDRESS], hint="Try again.")
    assert error.summary == f"It failed. two three {MASKED}"


def test_a_warning_is_masked_in_json_as_it_is_on_the_screen():
    assert Notice("left-out", ADDRESS).to_json() == {"code": "left-out", "message": MASKED}
