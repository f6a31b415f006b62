import { describe, expect, it } from "vitest";
import { arrivals, averageLeg, duration, terminus, type Stop } from "../src/route";

const stops: Stop[] = [
  { name: "Harbour", minutes: 0 },
  { name: "Market", minutes: 4 },
  { name: "Castle", minutes: 8 },
];

describe("a route", () => {
  it("takes as long as its legs", () => {
    expect(duration(stops)).toBe(12);
  });

  it("has an average leg (zero with one stop)", () => {
    expect(averageLeg(stops)).toBe(6);
    expect(averageLeg(stops.slice(0, 1))).toBe(0);
  });

  it("reaches its stops in order", () => {
    expect(arrivals(stops, 600)).toEqual([600, 604, 612]);
  });

  it("ends at its last stop", () => {
    expect(terminus(stops)).toBe("Castle");
    expect(() => terminus([])).toThrow(RangeError);
  });
});
