// Drives the Chromium on PATH over exports that tests/tools/sample_reports writes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

function findChromium() {
  const found = process.env.PATH.split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)))
    .find((path) => existsSync(path));
  assert.ok(found, "chromium is not on PATH: install Debian's chromium package");
  return found;
}

export class Reports {
  static async start() {
    const reports = new Reports();
    reports.folder = mkdtempSync(join(tmpdir(), "ringside-page-"));
    reports.browser = await chromium.launch({ executablePath: findChromium(), args: OFFLINE });
    return reports;
  }

  async stop() {
    await this.browser.close();
    rmSync(this.folder, { recursive: true });
  }

  /** Returns the path of the export. */
  write(name, ...words) {
    const path = join(this.folder, name);
    execFileSync(process.env.SAMPLE_REPORTS ?? "build/tests/sample_reports", [...words, path]);
    return path;
  }

  /** Fails if the page throws, logs an error, or asks for anything but itself. */
  async visit(path, use, options = {}) {
    const page = await this.browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
    const url = pathToFileURL(path).href;
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("request", (request) => request.url() !== url && faults.push(request.url()));
    try {
      await page.goto(url);
      assert.deepEqual(faults, []);
      await use(page);
      assert.deepEqual(faults, []);
    } finally {
      await page.close();
    }
  }
}

/** The text of each cell of each row. */
export function rowsOf(scope) {
  return scope
    .locator("tbody tr")
    .evaluateAll((rows) => rows.map((row) => Array.from(row.cells, (cell) => cell.textContent)));
}

export function press(scope, name) {
  return scope.getByRole("button", { name, exact: true }).click();
}
