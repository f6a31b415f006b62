// Globs, which Node.js reads itself only from version 22.
"use strict";

/** @type {Record<string, string>} */
const MEANINGS = { "**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]" };
const PIECE = /\*\*\/|\*\*|[?*+@]\([^()]*\)|\{[^{}]*\}|\[[^\]]+\]|./gs;

/**
 * @param {string} glob
 * @returns {string}
 */
function source(glob) {
  return glob.replace(PIECE, (piece) => {
    if (/^.\(/.test(piece)) {
      return `(?:${piece.slice(2, -1).split("|").map(source).join("|")})${piece[0].replace("@", "")}`;
    }
    if (/^\{./.test(piece)) {
      return `(?:${piece.slice(1, -1).split(",").map(source).join("|")})`;
    }
    return /^\[./.test(piece)
      ? piece.replace("[!", "[^")
      : (MEANINGS[piece] ?? piece.replace(/[$()*+.[-^{-}]/, "\\$&"));
  });
}

/** @param {string} glob */
function globAsRegex(glob) {
  return new RegExp(`^${source(glob.replace(/^\.\/|\/$/g, ""))}$`);
}

module.exports = { globAsRegex };
