# shellcheck shell=bash
# What the tests of JavaScript and TypeScript need. The projects' own packages come from the npm registry as the tests run.

install_node() {
  if command -v node >/dev/null && command -v npm >/dev/null; then return; fi
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nodejs npm
}

lint_node() {
  local tools=$PWD/target/rig/node scripts=specs/toolchains/bases/node
  local packages=(@biomejs/biome@1.9.4 typescript@5.8.3 @types/node@18.19.100 @types/jest@29.5.14 vite@6.3.5 vitest@3.2.4)
  if [ "$(cat "$tools/installed" 2>/dev/null)" != "${packages[*]}" ]; then
    mkdir -p "$tools"
    npm install --silent --ignore-scripts --save-exact --prefix "$tools" "${packages[@]}"
    echo "${packages[*]}" >"$tools/installed"
  fi
  shellcheck --external-sources "$scripts"/*.sh
  # Types are looked up in the folders above a file, so copies are checked.
  rm -rf "$tools/code"
  mkdir "$tools/code"
  cp -R "$scripts" specs/toolchains/generic examples/basket examples/buses src/report/page/web "$tools/code"
  (
    cd "$tools/code" || exit
    bin=$tools/node_modules/.bin
    "$bin/biome" format --indent-style=space --line-width=120 .
    "$bin/biome" lint --error-on-warnings --skip=suspicious/noRedundantUseStrict .
    "$bin/tsc" --noEmit --strict --allowJs --checkJs --skipLibCheck --target es2022 --module node16 --types node,jest \
      {node,generic}/*.cjs node/*.mjs basket/*/*.js
    "$bin/tsc" --project buses
    # The report's scripts share one scope, and run in a browser.
    "$bin/tsc" --noEmit --strict --allowJs --checkJs --target es2022 --lib es2022,dom,dom.iterable --typeRoots web web/*.{js,ts}
  )
}
