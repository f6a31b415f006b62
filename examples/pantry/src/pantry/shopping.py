"""Shopping lists."""

from typing import TextIO

from pantry.product import Product


def parse_line(line: str) -> Product:
    fields = [field.strip() for field in line.split(",")]
    if len(fields) < 2:
        raise ValueError(f"no weight in {line.strip()!r}")
    cents = 0
    if len(fields) > 2:
        cents = int(fields[2])
    return Product(fields[0], int(fields[1]), cents)


def read_list(file: TextIO) -> list[Product]:
    """Reads lines of `name, grams, cents`, and closes the file."""
    products = []
    try:
        for line in file:
            if line.strip():
                products.append(parse_line(line.partition("#")[0]))
    finally:
        file.close()
    return products


def to_buy(wanted: list[Product], stocked: list[Product]) -> list[Product]:
    at_home = set(stocked)
    return [product for product in wanted if product not in at_home]


def cost(products: list[Product]) -> int:
    total = 0
    for product in products:
        total += product.cents
    return total
