// Usage: node devtools.mjs TRACE...
// Parses each file as Chromium's performance panel does, and prints its threads' slices as JSON.
import {analyzeTrace} from '@paulirish/trace_engine/analyze-trace.mjs';
import {Handlers} from '@paulirish/trace_engine/models/trace/trace.js';

const slice = ({entry, children}) =>
  ({name: entry.name, ts: entry.ts, dur: entry.dur ?? null, args: entry.args,
    children: children.map(slice)});

for (const path of process.argv.slice(2)) {
  const {parsedTrace} = await analyzeTrace(path);
  console.log(JSON.stringify(Handlers.Threads.threadsInTrace(parsedTrace.data).map(thread => ({
    pid: thread.pid, tid: thread.tid, name: thread.name, slices: [...thread.tree.roots].map(slice),
  }))));
}
