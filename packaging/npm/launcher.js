#!/usr/bin/env node
// Runs the binary from this platform's package, passing through arguments, stdio, signals and the exit status.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");

/** @type {NodeJS.Signals[]} */
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

/** @returns {string} */
function findBinary() {
  const name = `agenttrace-stream-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/agenttrace${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(`the package ${name} is missing: either optional dependencies were omitted, or this platform has no build`);
  }
}

// Before the child exists, so that no signal can end the launcher alone.
for (const signal of SIGNALS) process.on(signal, () => child.kill(signal));
const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`cannot run agenttrace: ${error.message}`));
child.on("exit", (status, signal) => {
  if (signal === null) process.exit(status);
  // Die the same way. The status is for a signal that Node ignores.
  process.exitCode = 128 + constants.signals[signal];
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
