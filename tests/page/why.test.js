// The page of a real run of `why` on `stalls lock`. tests/live/test_why.py makes it.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { Reports, press } from "./browser.js";

const expected = JSON.parse(process.env.WHY_REPORT);

let reports;
before(async () => (reports = await Reports.start()));
after(() => reports.stop());

/** The share of a row of a canvas that has a state's colour. */
function shareOf(canvas, state, y, left = 0) {
  return canvas.evaluate(
    (element, [name, top, from]) => {
      const hex = getComputedStyle(element).getPropertyValue(`--${name}`);
      const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
      const { data } = element.getContext("2d").getImageData(from, top, element.width - from, 1);
      let count = 0;
      for (let at = 0; at < data.length; at += 4) {
        if (wanted.every((level, part) => Math.abs(data[at + part] - level) < 3)) ++count;
      }
      return (4 * count) / data.length;
    },
    [state, y, left],
  );
}

test("the findings lead, as --json gave them", () =>
  reports.visit(expected.page, async (page) => {
    const headings = await page.locator("h2").allTextContents();
    assert.deepEqual(headings.slice(0, 3), ["findings", "timeline", "wall time"]);
    const first = await page.locator(".finding").first().textContent();
    assert.match(first, /waiter waited for a lock.*take_lock.*Meanwhileholder slept/);
    await press(page, "Show all, with idle time");
    assert.deepEqual(await page.locator(".finding h3").allTextContents(), expected.findings);
    assert.match(await page.locator(".groups").textContent(), /pool-\*8 threads/);
  }));

test("the timeline draws states, names a slice, and zooms", () =>
  reports.visit(expected.page, async (page) => {
    const canvas = page.locator(".tracks canvas");
    // The three busiest threads are the two waiters and the holder, which sleeps.
    assert.ok((await shareOf(canvas, "blocked", 24, 170)) > 0.6);
    await canvas.scrollIntoViewIfNeeded();
    const tips = [];
    for (const y of [32, 56, 80]) {
      for (const x of [700, 730]) {
        await canvas.hover({ position: { x, y } });
        tips.push(...(await page.locator("#tooltip").allTextContents()));
      }
    }
    assert.match(tips.join("\n"), /^lock · [\d.]+ ms.*woken by(holder|waiter).*take_lock/m);

    const { x, y } = await canvas.boundingBox();
    await page.mouse.move(x + 400, y + 30);
    await page.mouse.down();
    await page.mouse.move(x + 500, y + 30);
    await page.mouse.up();
    assert.match(await page.locator(".tracks .summary").textContent(), /ms from 0\.\d+ s/);
    await canvas.press("Escape");
    assert.equal(await page.locator(".tracks .summary").textContent(), "Drag to zoom in.");
  }));

test("the flame graph is coloured by state, and leaves idle time out until asked", () =>
  reports.visit(expected.page, async (page) => {
    const canvas = page.locator(".flame canvas");
    assert.ok((await shareOf(canvas, "blocked", 2)) > 0.6);
    assert.equal(await shareOf(canvas, "idle", 2), 0);
    await press(page, "With idle time");
    assert.ok((await shareOf(canvas, "idle", 2)) > 0.7);
    await press(page, "Invert");
    assert.ok((await shareOf(canvas, "idle", 22)) > 0.7);
  }));
