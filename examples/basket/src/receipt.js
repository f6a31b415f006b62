"use strict";

/** @param {number} cents */
function formatPrice(cents) {
  const sign = cents < 0 ? "-" : "";
  const amount = Math.abs(cents);
  return `${sign}${Math.floor(amount / 100)}.${String(amount % 100).padStart(2, "0")}`;
}

/**
 * @param {import("./basket").Line[]} lines
 * @param {{ name: string }} [customer]
 */
function receipt(lines, customer) {
  const rows = [`For ${customer?.name ?? "a guest"}`];
  for (let i = 0; i < lines.length; i++) {
    const { product, quantity } = lines[i];
    rows.push(`${i + 1}. ${quantity} x ${product.name} ${formatPrice(product.cents * quantity)}`);
  }
  return rows;
}

module.exports = { formatPrice, receipt };
