'use strict';
// Plays the user of a command that opens a trace in the Perfetto UI: node visit.js COMMAND...
//
// It serves the UI on loopback, runs the command with `--ui URL` added, and visits the address that it prints in
// headless Chromium. It then prints, as JSON, what the UI has loaded and how the command ended.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const readline = require('node:readline');
const { perfettoDir, playwright, chromiumPath } = require('./install.js');
const { serve, load, FLAGS, POLICY } = require('./shot.js');

async function firstLine(stream) {
  for await (const line of readline.createInterface(stream)) return line;
  throw new Error('the command printed no address');
}

async function visit([program, ...words]) {
  const [dir, executablePath, { chromium }] = [perfettoDir(), chromiumPath(), playwright()];
  let traceOrigin = '';
  const server = await serve(dir, undefined, () => `${POLICY} ${traceOrigin}`);
  const ui = `http://127.0.0.1:${server.address().port}/?testing=1`;
  const command = spawn(program, [...words, '--ui', ui], { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(command, 'exit');
  let browser;
  try {
    const address = await firstLine(command.stdout);
    traceOrigin = new URL(address.split('url=')[1]).origin;
    browser = await chromium.launch({ executablePath, args: FLAGS });
    const page = await load(browser, address);
    const threads = await page.evaluate(() => [...globals.threads.values()].map((thread) => thread.threadName));
    const [status] = await exited;
    console.log(JSON.stringify({ title: await page.title(), threads, status }));
  } finally {
    command.kill();
    await browser?.close();
    server.close();
  }
}

visit(process.argv.slice(2)).catch((error) => {
  console.error(`visit: ${error.message}`);
  process.exitCode = 1;
});
