from postage import as_text


def test_two_decimals() -> None:
    assert as_text(105) == "1.05"
