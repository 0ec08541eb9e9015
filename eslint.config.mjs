import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/build/", "**/target/", ".toolchain/", ".wrangler/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
    },
  },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.nodeBuiltin } },
  {
    files: ["src/cloudflare/**/*.js", "bench/**/*.js", "examples/wrapper/*.js", "**/*.worker.js"],
    languageOptions: { globals: { ...globals.serviceworker, scheduler: "readonly" } },
  },
  // Tests hand functions to Chromium.
  {
    files: ["src/{app,console}/**/*.js", "examples/**/*.js", "tests/**/*.mjs"],
    languageOptions: { globals: globals.browser },
  },
];
