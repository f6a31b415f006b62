"use strict";
const { formatPrice, receipt } = require("../src/receipt");

test("prices have two decimals", () => {
  expect([5, 1200, -250].map(formatPrice)).toEqual(["0.05", "12.00", "-2.50"]);
});

test("a receipt lists its lines in order", () => {
  const lines = [
    { product: { name: "tea", cents: 350 }, quantity: 2 },
    { product: { name: "jam", cents: 420 }, quantity: 1 },
  ];
  expect(receipt(lines, { name: "Ada" })).toEqual(["For Ada", "1. 2 x tea 7.00", "2. 1 x jam 4.20"]);
});

test("a receipt needs no customer", () => {
  expect(receipt([])).toEqual(["For a guest"]);
});
