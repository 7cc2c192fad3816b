#!/usr/bin/env node
// Starts the nexus binary, which npm has installed as the one optional dependency that fits this machine.
"use strict";

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const { constants } = require("node:os");
const { name, optionalDependencies } = require("./package.json");

const isWindows = process.platform === "win32";

function fail(message) {
  console.error(`Nexus: ${message}`);
  process.exit(1);
}

function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const carrier = `${name}-${platform}`;
  if (!(carrier in optionalDependencies)) {
    fail(`There is no binary for ${platform}. Build one with: cargo install --locked ${name}`);
  }
  try {
    return require.resolve(`${carrier}/${isWindows ? "nexus.exe" : "nexus"}`);
  } catch {
    fail(`The package ${carrier}, which holds the binary, is missing. Install ${name} again, with its optional dependencies.`);
  }
}

// Runs the binary as a child, and ends as it does.
function runAsChild(binary, args) {
  const signals = isWindows ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
  for (const signal of signals) {
    // On Windows the console tells the child itself, and `kill` would end it before it could stop its workers.
    process.on(signal, () => isWindows || child.kill(signal));
  }
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) => fail(`Could not start ${binary}: ${error.code}.`));
  child.on("exit", (code, signal) => {
    if (signal) {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
    // Node ignores some signals, so this is also reached after one.
    process.exit(code ?? 128 + constants.signals[signal]);
  });
}

function isExecutable(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

const binary = findBinary();
const args = process.argv.slice(2);
// Since Node 22.15, nexus can take this process's place. Node aborts if that fails, so a doubtful file goes the other way.
if (process.execve && !isWindows && isExecutable(binary)) {
  process.execve(binary, [binary, ...args], process.env);
}
runAsChild(binary, args);
