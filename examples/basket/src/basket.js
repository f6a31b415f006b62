"use strict";

/**
 * @typedef {{ name: string, cents: number }} Product
 * @typedef {{ product: Product, quantity: number }} Line
 * @typedef {{ percent: number, minimum: number }} Coupon
 */

class Basket {
  constructor() {
    /** @type {Line[]} */
    this.lines = [];
    this.itemCount = 0;
  }

  /**
   * @param {Product} product
   * @param {number} quantity
   */
  add(product, quantity) {
    if (!Number.isInteger(quantity) || quantity < 1) {
      throw new RangeError(`cannot add ${quantity} of ${product.name}`);
    }
    const line = this.lines.find((it) => it.product.name === product.name);
    if (line) {
      line.quantity += quantity;
    } else {
      this.lines.push({ product, quantity });
    }
    this.itemCount += quantity;
  }

  /** @param {string} name */
  remove(name) {
    const index = this.lines.findIndex((it) => it.product.name === name);
    if (index < 0) {
      return false;
    }
    this.itemCount -= this.lines[index].quantity;
    this.lines.splice(index, 1);
    return true;
  }

  subtotal() {
    let total = 0;
    for (const line of this.lines) {
      total += line.product.cents * line.quantity;
    }
    return total;
  }

  /** @param {Coupon | null} coupon */
  total(coupon) {
    const cents = this.subtotal();
    if (coupon === null) {
      return cents;
    }
    if (cents < coupon.minimum) {
      return cents;
    }
    return cents - Math.round((cents * coupon.percent) / 100);
  }

  averagePrice() {
    if (this.itemCount === 0) {
      return 0;
    }
    return Math.round(this.subtotal() / this.itemCount);
  }
}

module.exports = { Basket };
