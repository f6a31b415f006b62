"""Where products are kept."""

from pantry.product import Product


class Shelf:
    """A row of slots, each of which is empty or holds one product."""

    def __init__(self, width: int) -> None:
        self.slots: list[Product | None] = [None] * width
        self.total_grams = 0

    def put(self, product: Product) -> int:
        if None not in self.slots:
            raise OverflowError(f"no room for {product.label()}")
        slot = self.slots.index(None)
        self.slots[slot] = product
        self.total_grams += product.grams
        return slot

    def take(self, slot: int) -> Product | None:
        if slot < 0 or slot >= len(self.slots):
            return None
        product, self.slots[slot] = self.slots[slot], None
        self.total_grams -= product.grams if product else 0
        return product

    def names(self) -> list[str]:
        names = []
        for product in self.slots:
            if product is None:
                continue
            names.append(product.name)
        return names

    def mean_grams(self) -> float:
        count = len(self.names())
        if count == 0:
            return 0.0
        return self.total_grams / count
