"use strict";
const { Basket } = require("../src/basket");

const tea = { name: "tea", cents: 350 };
const jam = { name: "jam", cents: 420 };

function filled() {
  const basket = new Basket();
  basket.add(tea, 2);
  basket.add(jam, 1);
  return basket;
}

describe("a basket", () => {
  test("keeps one line for each product", () => {
    const basket = filled();
    basket.add(tea, 1);
    expect(basket.lines.map((line) => line.quantity)).toEqual([3, 1]);
    expect(basket.itemCount).toBe(4);
  });

  test.each([0, 1.5])("refuses a quantity of %p", (quantity) => {
    expect(() => new Basket().add(tea, quantity)).toThrow(RangeError);
  });

  test("forgets what is removed", () => {
    const basket = filled();
    expect(basket.remove("tea")).toBe(true);
    expect(basket.remove("tea")).toBe(false);
    expect(basket.subtotal()).toBe(420);
  });

  test("takes a coupon only above its minimum", () => {
    expect(filled().total(null)).toBe(1120);
    expect(filled().total({ percent: 10, minimum: 1000 })).toBe(1008);
    expect(filled().total({ percent: 10, minimum: 2000 })).toBe(1120);
  });

  test("has an average price (zero when empty)", () => {
    expect(new Basket().averagePrice()).toBe(0);
    expect(filled().averagePrice()).toBe(373);
  });
});
