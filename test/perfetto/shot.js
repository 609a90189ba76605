'use strict';
// Serves the Perfetto UI on loopback and photographs a trace in headless Chromium.
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { perfettoDir, playwright, chromiumPath } = require('./install.js');

const WIDTH = 1600, MIN_HEIGHT = 400, MAX_HEIGHT = 4000;
const TYPES = { '.html': 'text/html', '.js': 'text/javascript', '.css': 'text/css', '.wasm': 'application/wasm' };
// Left alone, the UI calls analytics hosts and probes a local port. This confines it to our server.
const POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:";
const FLAGS = ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
  '--disable-component-update', '--disable-sync', '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];

// `policy` is asked for with each request.
async function serve(dir, trace, policy = () => POLICY) {
  const files = new Map(fs.readdirSync(dir, { recursive: true }).map((name) => [`/${name}`, path.join(dir, name)]));
  files.set('/', path.join(dir, 'index.html')).set('/trace', trace);
  const server = http.createServer((request, response) => {
    const file = files.get(request.url.split('?')[0]);
    if (!file) return response.writeHead(404).end();
    response.writeHead(200, {
      'Content-Type': TYPES[path.extname(file)] ?? 'application/octet-stream',
      'Content-Security-Policy': policy(),
    });
    fs.createReadStream(file).on('error', () => response.destroy()).pipe(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

// Redraws. Tracks fetch their slices only once drawn, so wait for several quiet checks in a row.
async function settle(page) {
  await page.evaluate(() => raf.scheduleFullRedraw());
  for (let quiet = 0, tries = 0; quiet < 4; tries++) {
    if (tries === 1200) throw new Error('the UI never finished drawing');
    await page.waitForTimeout(150);
    const busy = await page.evaluate(() => globals.numQueuedQueries > 0 || raf.hasPendingRedraws);
    quiet = busy ? 0 : quiet + 1;
  }
}

async function load(browser, address) {
  const page = await browser.newPage({ viewport: { width: WIDTH, height: MIN_HEIGHT }, serviceWorkers: 'block' });
  page.setDefaultTimeout(300_000);
  await page.addInitScript(() => localStorage.setItem('cookieAck', 'true'));
  await page.goto(address);
  await page.waitForFunction(() => window.globals?.state.engine?.ready || document.querySelector('.modal-dialog'));
  await settle(page);
  const dialog = await page.$('.modal-dialog');
  if (dialog) throw new Error(`the UI reported: ${await dialog.innerText()}`);
  return page;
}

async function screenshot(trace, out, range) {
  const [dir, executablePath, { chromium }] = [perfettoDir(), chromiumPath(), playwright()];
  const server = await serve(dir, trace);
  const origin = `http://127.0.0.1:${server.address().port}`;
  let browser;
  try {
    // Playwright adds --headless, --no-sandbox and a throwaway profile.
    browser = await chromium.launch({ executablePath, args: FLAGS });
    const page = await load(browser, `${origin}/?testing=1#!/viewer?hideSidebar=true&url=${origin}/trace`);

    await page.evaluate((range) => {
      globals.commandManager.runCommand('perfetto.CoreCommands#ExpandAllGroups');
      if (!range) return;
      const [start, end] = range.map((ms) => globals.traceContext.start + BigInt(Math.round(ms * 1e6)));
      globals.timeline.updateVisibleTime({ start, end });
    }, range);
    await settle(page);

    const height = await page.evaluate(() => {
      const tracks = document.querySelector('.scrolling-panel-container');
      return innerHeight + tracks.scrollHeight - tracks.clientHeight;
    });
    if (height > MAX_HEIGHT) console.error(`perfetto: showing the top ${MAX_HEIGHT} of ${height} pixels`);
    await page.setViewportSize({ width: WIDTH, height: Math.min(height + 10, MAX_HEIGHT) });
    await settle(page);
    await page.screenshot({ path: out, type: 'png' });
  } finally {
    await browser?.close();
    server.close();
  }
}

module.exports = { screenshot, serve, load, FLAGS, POLICY };
