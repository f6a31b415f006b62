import { describe, expect, it } from "vitest";
import { Board } from "../src/board";

function morning(): Board {
  const board = new Board();
  board.add("7", 500);
  board.add("12", 480);
  return board;
}

describe("a board", () => {
  it("announces the next bus", () => {
    expect(morning().announce(470)).toBe("12 in 10 min");
    expect(morning().announce(490)).toBe("7 in 10 min");
  });

  it("says when the last bus has gone", () => {
    expect(morning().announce(501)).toBe("No more buses today");
  });

  it("drops a cancelled bus", () => {
    const board = morning();
    board.cancel("7");
    expect(board.next(470)?.line).toBe("12");
    expect(board.next(490)).toBeUndefined();
  });

  it.each([-1, 1440])("refuses the minute %d", (minute) => {
    expect(() => new Board().add("7", minute)).toThrow(RangeError);
  });
});
