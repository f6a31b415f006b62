import pytest

from pantry.product import Product


def test_the_price_does_not_tell_products_apart() -> None:
    assert Product("rice", 500, 120) == Product("rice", 500, 99)
    assert len({Product("rice", 500, 120), Product("rice", 500, 99)}) == 1


def test_the_name_and_the_weight_do() -> None:
    assert Product("rice", 500) != Product("oats", 500)
    assert Product("rice", 500) != Product("rice", 1000)


@pytest.mark.parametrize(("name", "grams"), [("", 500), ("brown rice", 0)])
def test_a_product_needs_both(name: str, grams: int) -> None:
    with pytest.raises(ValueError, match="needs a name and a weight"):
        Product(name, grams)


class TestLabel:
    def test_with_a_brand(self) -> None:
        assert Product("rice", 1500).label("golden field") == "Golden Field rice, 1.5 kg"

    def test_without_one(self) -> None:
        assert Product("rice", 500).label() == "rice, 500 g"
