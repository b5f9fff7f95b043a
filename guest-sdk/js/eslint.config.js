import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    rules: { eqeqeq: ["error", "smart"], "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_" }] },
  },
  {
    // Metacontroller's hooks are CommonJS, and written for Node.
    files: ["**/hooks/*.js"],
    languageOptions: { sourceType: "commonjs", globals: { Buffer: "readonly", process: "readonly" } },
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },
];
