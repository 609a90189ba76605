'use strict';
// Drives one headless Chromium, offline, for test/support/browser.rb.
//
// Each line of input is JSON: {open: URL, options} for a new page, or {run: CODE}, the body of an async function of
// `page`. Each answer is a line with `value` or `error`, and the `problems` that the page has had since it opened.
const readline = require('node:readline');
const { playwright, chromiumPath } = require('../perfetto/install.js');
const { FLAGS } = require('../perfetto/shot.js');

const AsyncFunction = (async () => {}).constructor;

async function open(browser, url, options, problems) {
  const page = await browser.newPage({ offline: true, ...options });
  page.setDefaultTimeout(60_000);
  page.on('console', (message) => ['error', 'warning'].includes(message.type()) && problems.push(`console: ${message.text()}`));
  page.on('pageerror', (error) => problems.push(`error: ${error.stack}`));
  page.on('dialog', (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on('request', (request) => request.url() !== url.split('#')[0] && problems.push(`request: ${request.url()}`));
  await page.goto(url);
  return page;
}

async function serve() {
  const browser = await playwright().chromium.launch({ executablePath: chromiumPath(), args: FLAGS });
  let page, problems;
  for await (const line of readline.createInterface(process.stdin)) {
    const command = JSON.parse(line), answer = {};
    try {
      if (command.open) {
        await page?.close();
        page = await open(browser, command.open, command.options, problems = []);
      } else {
        answer.value = await new AsyncFunction('page', command.run)(page);
      }
    } catch (error) {
      answer.error = error.message;
    }
    console.log(JSON.stringify({ ...answer, problems }));
  }
  await browser.close();
}

serve().catch((error) => {
  console.error(`driver: ${error.message}`);
  process.exit(1);
});
