// Lays out the npm packages, ready for `npm pack`: the launcher, and one for each binary given.
//   node packaging/npm/assemble.js OUT linux-x64=target/release/agenttrace [darwin-arm64=...]
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const NAME = "agenttrace-stream";
const root = path.join(__dirname, "../..");
const manifest = fs.readFileSync(path.join(root, "Cargo.toml"), "utf8");

/**
 * Cargo.toml is the one place that has the version.
 * @param {string} key
 * @returns {string}
 */
function fromCargo(key) {
  const value = manifest.match(new RegExp(`^${key} = "(.*)"`, "m"))?.[1];
  if (value === undefined) throw new Error(`Cargo.toml has no ${key}`);
  return value;
}

/**
 * @param {string} out
 * @param {string} name
 * @param {object} fields
 * @param {[from: string, to: string]} executable
 * @returns {void}
 */
function writePackage(out, name, fields, [from, to]) {
  const folder = path.join(out, name);
  const shared = Object.fromEntries(["version", "description", "license"].map((key) => [key, fromCargo(key)]));
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify({ name, ...shared, ...fields }, null, 2) + "\n");
  for (const file of ["README.md", "LICENSE"]) fs.copyFileSync(path.join(root, file), path.join(folder, file));
  fs.copyFileSync(from, path.join(folder, to));
  fs.chmodSync(path.join(folder, to), 0o755);
}

const [out, ...binaries] = process.argv.slice(2);
/** @type {Record<string, string>} */
const optionalDependencies = {};
for (const argument of binaries) {
  const [platform, binary] = argument.split(/=(.*)/);
  const [os, cpu] = platform.split("-");
  const name = `${NAME}-${platform}`;
  writePackage(out, name, { os: [os], cpu: [cpu] }, [binary, os === "win32" ? "agenttrace.exe" : "agenttrace"]);
  optionalDependencies[name] = fromCargo("version");
}
const launcher = { bin: { agenttrace: "launcher.js" }, engines: { node: ">=18" }, optionalDependencies };
writePackage(out, NAME, launcher, [path.join(__dirname, "launcher.js"), "launcher.js"]);
