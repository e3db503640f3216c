// The page's controls. Text only ever reaches the document as a text node.
"use strict";

const $ = (id) => document.getElementById(id);
const LENGTH = 1000, BURST = 10; // characters in all, and in one message from the worker

const worker = new Worker(URL.createObjectURL(new Blob([$("worker").textContent])));
const waiting = []; // the worker answers in order
worker.onmessage = ({ data }) => waiting.shift()(data);

async function call(...message) {
  worker.postMessage(message);
  const { result, error } = await new Promise((answer) => waiting.push(answer));
  if (error === undefined) return result;
  $("failure").textContent ||= `The WebAssembly stopped: ${error}`;
  throw new Error(error);
}

const loaded = call("load", $("wasm").textContent, $("bundle").textContent);

// Reading a digit

const pad = $("pad"), pen = pad.getContext("2d");
let strokes = [], pointer = null;

function showDigit(pixels, chances) {
  const best = Math.max(...chances);
  pixels.forEach((ink, i) => ($("seen").children[i].style.opacity = ink / 16));
  chances.forEach((chance, digit) => {
    const [, bar, figure] = $("chances").children[digit].children;
    bar.style.width = `${100 * chance}%`;
    figure.textContent = best ? `${(100 * chance).toFixed(0)}%` : "";
  });
  $("guess").textContent = best ? chances.indexOf(best) : "";
}

async function readDigit() {
  const drawing = strokes, pixels = toPixels(drawing);
  const logits = [...(await call("readDigit", pixels))];
  const weights = logits.map((logit) => Math.exp(logit - Math.max(...logits)));
  const total = weights.reduce((a, b) => a + b);
  if (drawing === strokes) showDigit(pixels, weights.map((weight) => weight / total));
}

function drawTo(event) {
  const box = pad.getBoundingClientRect(), scale = pad.width / box.width, stroke = strokes.at(-1);
  const to = { x: (event.clientX - box.left) * scale, y: (event.clientY - box.top) * scale };
  const from = stroke.at(-1) ?? { x: to.x - 0.1, y: to.y };
  stroke.push(to);
  Object.assign(pen, { lineWidth: pad.width / 16, lineCap: "round", strokeStyle: "#d9601a" });
  pen.stroke(new Path2D(`M ${from.x} ${from.y} L ${to.x} ${to.y}`));
}

function clearPad() {
  strokes = [];
  pointer = null;
  pen.clearRect(0, 0, pad.width, pad.height);
  showDigit(new Array(64).fill(0), new Array(10).fill(0));
}

// A mouse, a finger and a stylus all send these. A second finger is ignored.
pad.onpointerdown = (event) => {
  if (pointer !== null || event.button !== 0) return;
  pointer = event.pointerId;
  strokes.push([]);
  drawTo(event);
};
onpointermove = (event) => event.pointerId === pointer && drawTo(event);
onpointerup = onpointercancel = (event) => {
  if (event.pointerId !== pointer) return;
  pointer = null;
  readDigit();
};

for (let i = 0; i < 64; i++) $("seen").append(document.createElement("i"));
for (let digit = 0; digit < 10; digit++) {
  $("chances").append($("chance").content.cloneNode(true));
  $("chances").lastElementChild.firstElementChild.textContent = digit;
}
$("clear").onclick = clearPad;
clearPad();

// Writing

let run = null; // the one that is writing

// With its number, since it may be invisible or look like another.
function nameOf(character) {
  const number = character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  const names = { "\n": "a line break", "\t": "a tab", " ": "a space" };
  return names[character] ?? `${character} (U+${number})`;
}

function complaintAbout(prompt, characters) {
  const known = new Set(characters), unknown = [...new Set(prompt)].filter((c) => !known.has(c));
  if (unknown.length === 0) return "";
  const list = unknown.slice(0, 8).map(nameOf).join(", ") + (unknown.length > 8 ? " and more" : "");
  return `The model cannot read ${list}. It knows only the characters of its training text.`;
}

function setRun(next) {
  run = next;
  $("write").textContent = run ? "Stop" : "Write";
}

async function write() {
  const characters = await loaded, prompt = $("prompt").value;
  $("complaint").textContent = complaintAbout(prompt, characters);
  if ($("complaint").textContent) return;
  const mine = { start: performance.now() };
  setRun(mine);
  $("text").replaceChildren(Object.assign(document.createElement("b"), { textContent: prompt }));
  call("restart", Math.random() * 2 ** 31);
  call("feed", prompt || characters[0]); // it needs something to follow
  for (let count = BURST; count <= LENGTH; count += BURST) {
    const burst = await call("write", BURST, $("temperature").valueAsNumber);
    if (run !== mine) return;
    $("text").append(burst);
    const speed = (1000 * count) / (performance.now() - mine.start);
    $("speed").textContent = `${speed.toFixed(0)} characters a second`;
  }
  setRun(null);
}

$("write").onclick = () => (run ? setRun(null) : write());
$("temperature").oninput = () => ($("heat").value = $("temperature").valueAsNumber.toFixed(1));
$("temperature").oninput();
loaded.then((characters) => {
  if (!$("prompt").value && !complaintAbout("ROMEO:", characters)) $("prompt").value = "ROMEO:";
});
