from io import StringIO

import pytest

from pantry.product import Product
from pantry.shopping import cost, read_list, to_buy


def test_a_list_keeps_its_order() -> None:
    products = read_list(StringIO("rice, 500, 120\n\nsalt, 100  # fine\noats, 250, 80\n"))
    assert [product.name for product in products] == ["rice", "salt", "oats"]
    assert cost(products) == 200


def test_a_bad_list_is_closed() -> None:
    file = StringIO("rice\n")
    with pytest.raises(ValueError, match="no weight"):
        read_list(file)
    assert file.closed


def test_only_what_is_missing_is_bought() -> None:
    wanted = [Product("rice", 500, 120), Product("oats", 250, 80)]
    assert to_buy(wanted, [Product("rice", 500)]) == [Product("oats", 250)]
