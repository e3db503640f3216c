// Runs the WebAssembly off the page's thread. Each message names one of `calls`, and gets one
// answer: its result, or the error.
"use strict";

let c; // the functions of exports.h
let characters; // by id
let printed = "";

const words = (at, count) => new Uint32Array(c.memory.buffer, at, count);
const floats = (at, count) => new Float32Array(c.memory.buffer, at, count).slice();
const decode = (at, size) =>
  new TextDecoder("utf-8", { ignoreBOM: true }).decode(new Uint8Array(c.memory.buffer, at, size));

// All that the C library needs of a system, which is enough for kn_fail to say why and stop.
const BAD_FILE = 8;
const system = {
  fd_write(_file, parts, count, written) {
    const [at, size] = words(parts, 2); // the first part alone: the library asks again for the rest
    printed += decode(at, size);
    words(written, 1)[0] = size;
    return 0;
  },
  proc_exit() {
    throw new Error(printed.trim());
  },
};

function put(array) {
  const at = c.page_input(array.byteLength); // first, since it may replace memory.buffer
  new Uint8Array(c.memory.buffer, at).set(new Uint8Array(array.buffer));
  return array.byteLength;
}

function fromBase64(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

const calls = {
  load(wasm, bundle) {
    const imports = new Proxy(system, { get: (known, name) => known[name] ?? (() => BAD_FILE) });
    const module = new WebAssembly.Module(fromBase64(wasm));
    c = new WebAssembly.Instance(module, { wasi_snapshot_preview1: imports }).exports;
    c._initialize();
    put(fromBase64(bundle));
    const at = c.page_load();
    return (characters = [...decode(at, new Uint8Array(c.memory.buffer, at).indexOf(0))]);
  },
  readDigit(pixels) {
    put(new Float32Array(pixels));
    return floats(c.page_read_digit(), 10);
  },
  restart: (seed) => c.page_restart(seed),
  feed: (text) => c.page_feed(put(new TextEncoder().encode(text))),
  logits: () => floats(c.page_logits(), characters.length),
  write: (count, temperature) =>
    Array.from({ length: count }, () => characters[c.page_write(temperature)]).join(""),
};

onmessage = ({ data: [name, ...args] }) => {
  try {
    postMessage({ result: calls[name](...args) });
  } catch (error) {
    postMessage({ error: error.message });
  }
};
