"""What can be bought."""


class Product:
    """Two products are the same whatever they cost."""

    def __init__(self, name: str, grams: int, cents: int = 0) -> None:
        if not name or grams <= 0:
            raise ValueError("a product needs a name and a weight")
        self.name = name
        self.grams = grams
        self.cents = cents

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Product):
            return NotImplemented
        return self.name == other.name and self.grams == other.grams

    def __hash__(self) -> int:
        return hash((self.name, self.grams))

    def __repr__(self) -> str:
        return f"Product({self.name!r}, {self.grams})"

    def label(self, brand: str | None = None) -> str:
        weight = f"{self.grams / 1000:g} kg" if self.grams >= 1000 else f"{self.grams} g"
        if brand is None:
            return f"{self.name}, {weight}"
        return f"{brand.title()} {self.name}, {weight}"
