// Loaded into every Node.js process of an agent, so that a plain command finds the packages of a workspace.
"use strict";

try {
  require("./project.cjs").layLinks();
} catch {
  // Another process is laying them, or this one may not write to the tree.
}
