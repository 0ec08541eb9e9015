// Compiles a Rust crate into a Worker with cargo, wasm-bindgen, esbuild and wasm-opt. No tool is fetched on the way.
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ENV, ROOT, local, output, run } from "./setup.mjs";

// What rustc and wasm-bindgen emit. Anything newer may be more than workerd can load.
const FEATURES = ["bulk-memory", "exception-handling", "multivalue", "nontrapping-float-to-int", "reference-types"];
// Sorting by name puts similar functions within gzip's reach of each other. wasm-opt's -Os is left out: it takes a
// minute, and by inlining it makes similar functions differ, so that the wasm is an eighth larger once it is gzipped.
const PASSES = ["--duplicate-function-elimination", "--reorder-functions-by-name", "--strip-debug"];
// The glue looks these up in its instance's `globals`, so that the start-up rehearsal can replace them while it lasts.
const GLOBALS = ["Date", "Response", "caches", "clearTimeout", "console", "crypto", "setTimeout"];
const WASM = "index_bg.wasm";
const GLUE = "./index_bg.js";

/** The entry of an ordinary workers-rs crate. */
export const DEFAULT_ENTRY = "scripts/workers-rs.worker.js";

/** Bundles the console into a page, a script and a style sheet, and tells build.rs to embed those. */
export function bundleConsole() {
  const folder = join(ROOT, "target/console");
  rmSync(folder, { recursive: true, force: true });
  const options = ["--bundle", "--minify", "--format=esm", "--charset=utf8", `--outdir=${folder}`, "--log-level=warning"];
  run(local("esbuild"), "src/console/console.js", "src/console/console.css", ...options);
  copyFileSync(join(ROOT, "src/console/index.html"), join(folder, "index.html"));
  Object.assign(ENV, { NEWSSTAND_CONSOLE: folder });
}

/**
 * Runs cargo, and gives the path of the crate's wasm.
 * @param {string} crate
 * @returns {string}
 */
function cargoBuild(crate) {
  const options = ["--lib", "--release", "--target=wasm32-unknown-unknown", "--message-format=json-render-diagnostics"];
  const messages = output("cargo", "build", `--manifest-path=${join(crate, "Cargo.toml")}`, ...options).split("\n");
  const files = messages.flatMap((line) => JSON.parse(line).filenames ?? []);
  return files.findLast((file) => file.endsWith(".wasm"));
}

/**
 * Writes the module `wasm-bindings`, and gives its path. wasm-bindgen's glue keeps its instance in a module-level
 * variable, so all of the glue goes inside a function, and each call of that makes an independent instance. A function
 * can hold no `import`, so the glue reaches the runtime's module through a `require` of ours.
 * @param {string} folder wasm-bindgen's output.
 */
function writeBindings(folder) {
  const imports = WebAssembly.Module.imports(new WebAssembly.Module(readFileSync(join(folder, WASM))));
  const specifiers = [...new Set(imports.map(({ module }) => module))].map((name) => JSON.stringify(name));
  const members = specifiers.map((specifier) => `${specifier}: require(${specifier})`);
  writeFileSync(join(folder, "imports.cjs"), `module.exports = { ${members.join(", ")} };`);
  const defines = GLOBALS.map((name) => `--define:${name}=globals.${name}`);
  const options = ["--bundle", "--minify", "--global-name=imports", "--external:cloudflare:*", ...defines];
  const glue = output(local("esbuild"), join(folder, "imports.cjs"), ...options);
  const source = `
    import module from "./${WASM}";
    import * as workers from "cloudflare:workers";
    export function instantiate(globals, { wrap, queueMicrotask, tracing = workers.tracing } = globalThis) {
      const require = (specifier) => ({ "cloudflare:workers": { ...workers, tracing } })[specifier];
      ${glue}
      const wasm = { ...new WebAssembly.Instance(module, imports).exports };
      for (const name in wasm) if (wrap && typeof wasm[name] === "function") wasm[name] = wrap(wasm[name]);
      imports["${GLUE}"].__wbg_set_wasm(wasm);
      wasm.__wbindgen_start?.();
      return { ...imports["${GLUE}"], useGlobals: (others) => void (globals = others) };
    }`;
  writeFileSync(join(folder, "bindings.js"), source);
  return join(folder, "bindings.js");
}

/**
 * Leaves index.js and index_bg.wasm, and nothing else, in the crate's build/ folder.
 * @param {string} crate
 * @param {string} entry The Worker's module, which imports `wasm-bindings`, from the project's root.
 */
export function compile(crate, entry = DEFAULT_ENTRY) {
  const compiled = cargoBuild(crate);
  const staging = join(dirname(compiled), `bindings-${process.pid}`);
  const build = join(crate, "build");
  process.once("exit", () => rmSync(staging, { recursive: true, force: true }));
  run("wasm-bindgen", compiled, "--target=bundler", "--no-typescript", "--out-name=index", `--out-dir=${staging}`);
  const bundling = ["--bundle", "--format=esm", "--minify", `--external:./${WASM}`, "--external:cloudflare:*"];
  const script = output(local("esbuild"), entry, `--alias:wasm-bindings=${writeBindings(staging)}`, ...bundling);

  rmSync(build, { recursive: true, force: true });
  mkdirSync(build);
  writeFileSync(join(build, "index.js"), script);
  const wasm = join(build, WASM);
  copyFileSync(join(staging, WASM), wasm);
  run("wasm-opt", ...FEATURES.map((feature) => `--enable-${feature}`), ...PASSES, wasm, "-o", wasm);
}
