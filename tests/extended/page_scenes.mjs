// Usage: page_scenes.mjs SCENE SIZE URL. Uses the page as a reader would; test_page.py makes each scene's run.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const { chromium } = createRequire(import.meta.url)('playwright-core');
const [scene, size, url] = process.argv.slice(2);
const { MARKUP } = process.env;
const SIZES = {
  desktop: { viewport: { width: 1280, height: 800 } },
  phone: { viewport: { width: 375, height: 667 }, isMobile: true, hasTouch: true },
};

const executablePath = execFileSync('sh', ['-c', 'command -v chromium']).toString().trim();
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage(SIZES[size]);
const complaints = [];
page.setDefaultTimeout(10000);
page.on('pageerror', (error) => complaints.push(error.message));
page.on('console', (message) => message.text().includes('401') || complaints.push(message.text()));
page.on(
  'dialog',
  (dialog) => (dialog.type() === 'confirm' || complaints.push(dialog.message())) && dialog.accept(),
);

const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const click = (selector, hasText) => page.locator(selector, { hasText }).first().click();
const focused = () => page.evaluate(() => document.activeElement.id);

async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

async function assertSound() {
  assert.equal(await page.locator('img, #injected').count(), 0);
  assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= SIZES[size].viewport.width);
  assert.deepEqual(complaints, []);
}

async function followEvidence() {
  await click('.cause li:has-text("the check") a');
  await sees('#detail .cited', MARKUP);
  const { y, height } = await page.locator('.cited').boundingBox();
  assert.ok(y >= 0 && y + height <= SIZES[size].viewport.height);
}

const scenes = {
  async report() {
    await sees('h1', MARKUP);
    await sees('.cause pre', MARKUP);
    assert.ok((await page.locator('.cause .hint').boundingBox()).y < SIZES[size].viewport.height);
    await sees('#modes tr:not(.quiet)', '100% (1)');
    assert.deepEqual(await page.locator('.lane.critical .id').allTextContents(), ['build', 'task']);

    await followEvidence();
    await click('#detail summary', 'Prompt');
    await sees('[data-key=Prompt] pre', MARKUP);
    await sees('.step summary', 'onerror');
    await click('#detail summary', 'Attempt 1');
    await sees('[data-attempt="1"] .added', MARKUP);
    await assertSound();
    await click('.close');

    await click('.box', 'ship');
    await sees('#detail', 'blocked by task');
    await press('Escape');
    await page.locator('#filter').focus();
    await press('Tab', 'ArrowDown', 'Enter');
    await sees('#detail h2', 'task');
    assert.equal(await focused(), 'detail');
    await press('Escape');
    assert.equal(await focused(), 'timeline');

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: 'dark' });
    assert.notEqual(await background(), light);
  },

  async study() {
    // Tasks pass 1, 2 and 3 of 4 trials.
    await sees('#studies .estimate', /^0\.50.* to /);
    await sees('.box', '3 of 4');
    assert.equal(await page.getByRole('treeitem').count(), 3);
    await click('.fold');
    await click('[aria-level="2"]');
    await sees('#detail dl', 'task[1]');
  },

  async large() {
    await sees('.counts', '9,999 skipped');
    assert.ok((await page.locator('body *').count()) < 1000);
    await page.locator('#timeline').focus();
    await press('End', 'Enter');
    await sees('#detail h2', 'cell[9998]');
    await sees('.box[aria-current]', 'cell[9998]');
    await page.locator('#search').fill('[4321');
    assert.deepEqual(await page.locator('#timeline .id').allTextContents(), ['cell[4321]']);
  },

  async dashboard() {
    await sees('h1', 'running');
    assert.ok(!page.url().includes('token'));
    await page.reload();
    await sees('.agent', /coder.*ready.*2,000 tokens.*0\.50/);
    await sees('.counts', '40 passed');

    await click('.lane', 'hold');
    await sees('#detail [data-key="Standard error"] pre', 'holding');
    await press('Escape');
    await click('.lane', 'gate');
    await sees('#detail h2', 'gate');
    await sees('#detail header', 'running');
    await page.locator('.close').focus();
    await page.locator('#timeline').evaluate((view) => (view.scrollTop = 300));
    writeFileSync('open', '');
    await sees('#detail [data-key=Output] pre', MARKUP);
    assert.equal(await page.locator('.close:focus').count(), 1);
    assert.equal(await page.locator('#timeline').evaluate((view) => view.scrollTop), 300);
    await press('Enter');

    await click('#cancel');
    await sees('h1', 'cancelled');
    assert.ok(await page.locator('#cancel').isHidden());
    await click('#history a', 'onerror');
    await followEvidence();

    const stranger = await browser.newPage();
    await stranger.goto(new URL(url).origin);
    await stranger.getByText('with its token').waitFor();
    assert.ok(await stranger.locator('#run').isHidden());
  },
};

try {
  await page.goto(url);
  await scenes[scene]();
  await assertSound();
} finally {
  await browser.close();
}
