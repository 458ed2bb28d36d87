// Usage: node perfetto_query.js ENGINE_FOLDER TRACE SQL
//
// Loads a trace into the WebAssembly trace processor of Perfetto's web interface, and prints its
// raw reply to a query. The engine expects to be a web worker, so this stands in for the browser.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const [folder, trace, sql] = process.argv.slice(2);

const varint = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
const number = (field, n) => Buffer.from([...varint(field << 3), ...varint(n)]);
const nested = (field, ...parts) => {
  const body = Buffer.concat(parts);
  return Buffer.concat([Buffer.from([...varint((field << 3) | 2), ...varint(body.length)]), body]);
};

Object.assign(globalThis, {
  self: globalThis,
  location: { href: "" },
  WorkerGlobalScope: class {},
  XMLHttpRequest: class {
    open(_, url) {
      this.response = fs.readFileSync(path.join(folder, path.basename(url)));
    }
    send() {}
  },
});
const engine = fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8");
vm.runInThisContext(`(process => {${engine}\n})()`);

setTimeout(() => {
  const replies = [];
  const port = { postMessage: (reply) => replies.push(reply) };
  self.onmessage({ data: port });
  let sequence = 0;
  // A TraceProcessorRpcStream with one request.
  const send = (method, ...fields) =>
    port.onmessage({ data: nested(1, number(1, sequence++), number(2, method), ...fields) });
  const [APPEND, FINALIZE, QUERY] = [1, 2, 3];
  send(APPEND, nested(101, fs.readFileSync(trace)));
  send(FINALIZE);
  send(QUERY, nested(103, nested(1, Buffer.from(sql))));
  process.stdout.write(Buffer.concat(replies));
});
