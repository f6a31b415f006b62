import pytest

from pantry.product import Product
from pantry.shelf import Shelf


@pytest.fixture
def shelf() -> Shelf:
    shelf = Shelf(3)
    shelf.put(Product("rice", 500))
    shelf.put(Product("flour", 1000))
    return shelf


def test_names_come_in_the_order_of_the_slots(shelf: Shelf) -> None:
    assert shelf.names() == ["rice", "flour"]


def test_a_slot_is_used_again(shelf: Shelf) -> None:
    shelf.take(0)
    assert shelf.put(Product("oats", 250)) == 0
    assert shelf.total_grams == 1250


@pytest.mark.parametrize("slot", [-2, 2, 3])
def test_there_is_nothing_to_take(shelf: Shelf, slot: int) -> None:
    assert shelf.take(slot) is None


def test_a_full_shelf_takes_no_more(shelf: Shelf) -> None:
    shelf.put(Product("oats", 250))
    with pytest.raises(OverflowError):
        shelf.put(Product("salt", 100))


def test_the_mean_weight(shelf: Shelf) -> None:
    assert shelf.mean_grams() == 750
    assert Shelf(2).mean_grams() == 0
