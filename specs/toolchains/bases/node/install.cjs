// Usage: node install.cjs SCRATCH --manager=MANAGER [OPTION...]
// Installs the dependencies of the project in this folder, which is a copy, with its own package manager.
// An empty MANAGER stands for the one that the project names. None of the project's own scripts is run.
"use strict";
const { execFileSync, spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { DEPS, filesIn, manifestOf } = require("./project.cjs");
const versions = require("./versions.cjs");

/**
 * How to have a manager install. The lists after `command` are added to it.
 * @typedef {object} Recipe
 * @property {string[]} command
 * @property {string[]} locked To hold to the lock file.
 * @property {string[]} unlocked
 * @property {string[]} [bare] To run no install script.
 * @property {string[]} [peers] To pass over conflicts of peer dependencies.
 * @property {Record<string, string>} [variables]
 */

/** @type {Record<string, string[]>} */
const LOCKS = { npm: ["package-lock.json", "npm-shrinkwrap.json"], pnpm: ["pnpm-lock.yaml"], yarn: ["yarn.lock"] };
const STALE_LOCK =
  /are in sync\. Please update|ERR_PNPM_(OUTDATED_LOCKFILE|LOCKFILE_CONFIG_MISMATCH)|lockfile needs to be updated|YN0028/;
const FAILED_SCRIPT = /ELIFECYCLE|ERR_PNPM_IGNORED_BUILDS|^error .*: Command failed|YN0009/m;
const OWN_SCRIPTS = ["pnpm:devPreinstall", "preinstall", "install", "postinstall", "prepublish", "prepare"];
/** By the version of a lock file, the release that writes it. */
const PNPM_RELEASES = new Map([
  ["5.3", "6"],
  ["5.4", "7"],
  ["6.0", "8"],
  ["6.1", "8"],
]);

const [scratch, choice, ...options] = process.argv.slice(2);
const chosen = choice.replace("--manager=", "");
const only = process.env.PIPELINE_PACKAGE;

/** @param {string} file */
function textOf(file) {
  return fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
}

/** @param {string} line */
function warn(line) {
  fs.appendFileSync(path.join(DEPS, "install-warnings.txt"), `${line}\n`);
}

/**
 * @param {string[]} command
 * @param {Record<string, string>} variables
 * @returns {string | undefined} Its log, if it fails.
 */
function failureOf([program, ...given], variables = {}) {
  const env = { ...process.env, ...variables };
  const { status, stdout, stderr, error } = spawnSync(program, given, { env, encoding: "utf8", maxBuffer: 256 << 20 });
  return status === 0 ? undefined : (error?.message ?? `${stdout}${stderr}`);
}

/** @param {string} log */
function stop(log) {
  fs.writeSync(2, `${log.slice(-60_000)}\n`);
  process.exit(1);
}

/** @returns {string[]} A name and a version. */
function manager() {
  const { packageManager = "" } = manifestOf(".");
  const [, named, version] = /^(npm|pnpm|yarn)(?:@([^+]+))?/.exec(chosen || packageManager) ?? [];
  const locked = Object.keys(LOCKS).find((it) => LOCKS[it].some(fs.existsSync));
  const name = named ?? locked ?? (fs.existsSync("pnpm-workspace.yaml") ? "pnpm" : "npm");
  if (name === "pnpm") {
    const [, format] = /^lockfileVersion: '?([\d.]+)/m.exec(textOf("pnpm-lock.yaml")) ?? [];
    return [name, version ?? PNPM_RELEASES.get(format) ?? "10"];
  }
  const [, format] = /^__metadata:\s+version: (\d+)/m.exec(textOf("yarn.lock")) ?? [];
  return [name, version ?? (format ? (Number(format) < 7 ? "3" : "4") : "1")];
}

/**
 * Gets a package manager from the npm registry. It stays, for the scripts that call it.
 * @param {string} name
 * @param {string} version
 */
function fetchManager(name, version) {
  const source = name === "yarn" && Number.parseInt(version) > 1 ? "@yarnpkg/cli-dist" : name;
  const folder = path.join(DEPS, "manager");
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify({ allowScripts: { [source]: true } }));
  const log = failureOf(["npm", "install", "--prefix", folder, "--no-package-lock", "--", `${source}@${version}`]);
  if (log !== undefined) {
    stop(`${log}\nCannot get the package manager ${source}@${version}`);
  }
  return path.join(folder, "node_modules/.bin", name);
}

/** Managers would run the project's own scripts, and insist on its versions of tools. */
function simplifyManifests() {
  for (const file of filesIn(".").filter((it) => path.basename(it) === "package.json")) {
    try {
      const { packageManager, engines, scripts = {}, ...rest } = manifestOf(path.dirname(file));
      const others = Object.entries(scripts).filter(([name]) => !OWN_SCRIPTS.includes(name));
      fs.writeFileSync(file, JSON.stringify({ ...rest, scripts: Object.fromEntries(others) }));
    } catch {
      // A fixture may be broken on purpose.
    }
  }
}

/**
 * @param {string} name
 * @param {string} version
 * @returns {Recipe}
 */
function recipeOf(name, version) {
  if (name === "npm") {
    // The scripts of dependencies run later, once those are in their place.
    const command = ["npm", "--ignore-scripts", "--include=dev"];
    return { command, locked: ["ci"], unlocked: ["install"], peers: ["--legacy-peer-deps"] };
  }
  const program = fetchManager(name, version);
  const registry = execFileSync("npm", ["config", "get", "registry", "--prefix", DEPS], { encoding: "utf8" }).trim();
  const cache = path.join(scratch, "cache");
  if (name === "pnpm") {
    const settings = ["prefer-symlinked-executables=true", "engine-strict=false", "enable-global-virtual-store=false"];
    const filter = only ? ["--filter", `{./${only}}...`, "--filter", "{.}..."] : [];
    return {
      command: [program, "install", `--store-dir=${cache}`, ...settings.map((it) => `--config.${it}`), ...filter],
      locked: ["--frozen-lockfile"],
      unlocked: ["--no-frozen-lockfile"],
      bare: ["--ignore-scripts"],
    };
  }
  if (Number.parseInt(version) === 1) {
    // Its lock has the address of each download, which would pass by the user's mirror.
    const lock = textOf("yarn.lock").replace(/https?:\/\/registry\.(yarnpkg\.com|npmjs\.org)\/?/g, () =>
      registry.replace(/\/?$/, "/"),
    );
    fs.writeFileSync("yarn.lock", lock);
    return {
      command: [program, "install", "--non-interactive", "--ignore-engines", "--production=false", "--disable-pnp"],
      locked: ["--frozen-lockfile"],
      unlocked: [],
      bare: ["--ignore-scripts"],
      variables: { YARN_CACHE_FOLDER: cache, YARN_REGISTRY: registry },
    };
  }
  const { https_proxy: secure = process.env.HTTPS_PROXY, http_proxy: plain = process.env.HTTP_PROXY } = process.env;
  const hasRegistry = /^npmRegistryServer:/m.test(textOf(".yarnrc.yml"));
  return {
    command: [program, "install"],
    locked: ["--immutable"],
    unlocked: [],
    bare: ["--mode=skip-build"],
    variables: {
      YARN_NODE_LINKER: "node-modules",
      YARN_GLOBAL_FOLDER: cache,
      YARN_ENABLE_IMMUTABLE_INSTALLS: "false",
      YARN_ENABLE_TELEMETRY: "false",
      ...(hasRegistry ? {} : { YARN_NPM_REGISTRY_SERVER: registry }),
      ...(registry.startsWith("http:") ? { YARN_UNSAFE_HTTP_WHITELIST: new URL(registry).hostname } : {}),
      ...(secure ? { YARN_HTTPS_PROXY: secure } : {}),
      ...(plain ? { YARN_HTTP_PROXY: plain } : {}),
    },
  };
}

/**
 * Goes past the failures that need not stop the tests, and warns of each.
 * @param {Recipe} recipe
 * @param {boolean} isLocked
 * @param {string[]} more
 */
function install(recipe, isLocked, more) {
  const { command, locked, unlocked, bare, peers, variables } = recipe;
  const log = failureOf([...command, ...(isLocked ? locked : unlocked), ...options, ...more], variables);
  if (log === undefined) {
    return;
  }
  if (isLocked && STALE_LOCK.test(log)) {
    warn("the lock file does not fit package.json, so some versions were chosen anew");
    install(recipe, false, more);
  } else if (peers && !more.includes(peers[0]) && log.includes("code ERESOLVE")) {
    warn("the peer dependencies conflict, so npm passed over them");
    install(recipe, isLocked, [...more, ...peers]);
  } else if (bare && !more.includes(bare[0]) && FAILED_SCRIPT.test(log)) {
    warn("the install script of a dependency fails, so none was run");
    install(recipe, isLocked, [...more, ...bare]);
  } else {
    stop(log);
  }
}

const [name, version] = manager();
const hasLock = LOCKS[name].some(fs.existsSync);
const pinned = name === "npm" && !hasLock ? textOf(path.join(scratch, "pinned.txt")) : "";
if (pinned) {
  fs.writeFileSync("package-lock.json", versions.asLock(pinned));
}
if (name !== "npm" || manifestOf(".").workspaces) {
  simplifyManifests();
}
install(recipeOf(name, version), hasLock, pinned ? ["--package-lock=true"] : []);
const listed = name === "npm" ? versions.ofNpm(textOf("node_modules/.package-lock.json")) : versions.installed();
fs.writeFileSync(path.join(DEPS, "versions.txt"), listed);
