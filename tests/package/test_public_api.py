import public_api

REWRITE = "Run: scripts/run python tests/public_api.py"


def lines(text):
    return set(text.splitlines())


def test_nothing_public_has_gone_or_changed():
    recorded = lines(public_api.RECORD.read_text(encoding="utf-8"))
    assert not sorted(recorded - lines(public_api.record())), "Users' programs rely on these."


def test_the_record_is_complete():
    recorded = lines(public_api.RECORD.read_text(encoding="utf-8"))
    assert not sorted(lines(public_api.record()) - recorded), REWRITE


def test_the_reference_is_up_to_date():
    assert public_api.REFERENCE.read_text(encoding="utf-8") == public_api.reference(), REWRITE
