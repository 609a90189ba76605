'use strict';
// The commands: check, sql and shot.
const fs = require('node:fs');
const { openTrace } = require('./engine.js');
const { screenshot } = require('./shot.js');

const USAGE = `Judge a trace (JSON, gzipped JSON or protobuf) with the real Perfetto v47, offline.

  perfetto sql TRACE "QUERY"              print the rows as JSON (ts and dur are nanoseconds)
  perfetto check TRACE                    print counts and import errors
  perfetto shot TRACE OUT.png [FROM TO]   screenshot the UI with every group expanded;
                                          FROM and TO are milliseconds from the trace's start

Exit status: 0 fine; 1 the load or query failed, or check found errors; 2 bad usage or setup.
First use installs into \${XDG_CACHE_HOME:-$HOME/.cache}/gvl-timeline/perfetto and needs micromamba.
shot also needs npm and Chromium (found on PATH, or named by $CHROMIUM).`;

// Perfetto adds a placeholder process and invents a main thread for each real one,
// so count only the threads that own a track.
const COUNTS = `
  select
    (select count(*) from process where upid != 0) as processes,
    (select count(distinct utid) from thread_track) as threads,
    (select count(*) from slice) as slices,
    (select count(*) from counter_track) as counters,
    (select count(*) from counter) as counter_values,
    (select count(*) from flow) as flows,
    (select count(*) from slice where dur = -1) as unfinished_slices,
    (select count(*) from slice s join slice parent on parent.id = s.parent_id
       where parent.dur >= 0 and s.ts + s.dur > parent.ts + parent.dur) as overlapping_slices`;

const PROBLEMS = `
  select name, idx, severity, value from stats
  where severity in ('error', 'data_loss') and value != 0 order by name, idx`;

// JSON.stringify refuses BigInt, and a Number would round large timestamps.
function toJson(row) {
  const value = (v) => (typeof v === 'bigint' ? v.toString() : JSON.stringify(v));
  return `{${Object.entries(row).map(([k, v]) => `${JSON.stringify(k)}: ${value(v)}`).join(', ')}}`;
}

async function sql(trace, text) {
  const rows = (await openTrace(trace))(text);
  console.log(rows.length ? `[\n${rows.map(toJson).join(',\n')}\n]` : '[]');
  return 0;
}

async function check(trace) {
  const query = await openTrace(trace);
  const [counts] = query(COUNTS);
  for (const [name, count] of Object.entries(counts)) console.log(`${name}: ${count}`);
  if (!counts.slices) console.log('warning: no slices; v47 drops unfinished gzip and broken quoting silently');
  if (counts.overlapping_slices) console.log('warning: slices overlap without nesting; newer Perfetto calls that an error');
  const problems = query(PROBLEMS);
  for (const { name, idx, severity, value } of problems) {
    console.log(`${severity}: ${name}${idx === null ? '' : `[${idx}]`} = ${value}`);
  }
  console.log(problems.length ? 'FAILED' : 'ok');
  return problems.length ? 1 : 0;
}

async function shot(trace, out, range) {
  await openTrace(trace); // A bad trace fails here with Perfetto's message, not with a browser timeout.
  await screenshot(trace, out, range);
  console.log(out);
  return 0;
}

async function main([command, trace, ...rest]) {
  if (['-h', '--help', 'help'].includes(command)) {
    console.log(USAGE);
    return 0;
  }
  if (trace && !fs.statSync(trace, { throwIfNoEntry: false })?.isFile()) throw new Error(`no such file: ${trace}`);
  const [from, to] = rest.slice(1).map(Number);
  if (command === 'sql' && rest.length === 1) return sql(trace, rest[0]);
  if (command === 'check' && trace && rest.length === 0) return check(trace);
  if (command === 'shot' && rest.length === 1) return shot(trace, rest[0]);
  if (command === 'shot' && rest.length === 3 && from >= 0 && to > from) return shot(trace, rest[0], [from, to]);
  console.error(USAGE);
  return 2;
}

main(process.argv.slice(2)).then(
  (status) => { process.exitCode = status; },
  (error) => {
    console.error(`perfetto: ${error.message}`);
    process.exitCode = error.exitStatus ?? 1;
  },
);
