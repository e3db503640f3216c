// Runs at the end of a copy of the page, after native.js. It prints what it finds to the console,
// and browser_test.sh judges that.
"use strict";

const say = (text) => console.log(`found: ${text}.`);

async function until(condition) {
  while (!condition()) await new Promise((resume) => setTimeout(resume, 5));
}

// The two sum in different orders, and only the native one fuses a multiplication and an addition.
function compare(name, got, expected) {
  const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const gap = largest(expected.map((value, i) => got[i] - value));
  const close = got.length === expected.length && gap <= 1e-5 * largest(expected);
  say(`the ${name} logits ${close ? "match" : "differ"}: ${got.length} are within ${gap}`);
}

async function compareDigits() {
  const logits = [];
  for (let i = 0; i < nativePixels.length; i += 64)
    logits.push(...(await call("readDigit", nativePixels.slice(i, i + 64))));
  compare("digit", logits, nativeDigitLogits);
}

// Half comes at once, like a prompt, and the rest through the cache one by one.
async function compareText(characters) {
  const logits = [], half = nativeIds.length / 2;
  call("restart", 0);
  for (const [i, id] of nativeIds.entries()) {
    call("feed", characters[id]);
    if (i >= half) logits.push(...(await call("logits")));
  }
  compare("text", logits, nativeTextLogits.slice(half * characters.length));
}

// As SVG paths, with a stroke for each M.
const DIGITS = [
  "M50 0 C10 0 10 100 50 100 C90 100 90 0 50 0",
  "M52 0 L48 100",
  "M22 22 C30 -10 85 -5 72 35 C65 55 40 80 20 100 L82 98",
  "M24 12 C60 -15 95 30 46 46 C100 50 75 120 20 90",
  "M42 0 L16 62 L84 62 M64 25 L60 100",
  "M78 0 L30 2 L26 44 C95 25 90 120 20 92",
  "M64 0 C20 20 10 100 52 100 C92 95 80 35 26 68",
  "M20 0 L80 2 L42 100",
  "M50 46 C5 25 30 0 50 0 C75 0 95 25 50 46 C0 70 25 100 50 100 C80 100 100 70 50 46",
  "M74 14 C50 -20 5 25 30 44 C50 55 72 40 75 14 C78 70 70 110 28 96",
];

function draw(digit, { size, left, top, pointerType }) {
  const box = pad.getBoundingClientRect();
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  const send = (type, share) => {
    const { x, y } = path.getPointAtLength(share * path.getTotalLength());
    const at = { clientX: box.left + left + size * x, clientY: box.top + top + size * y };
    pad.dispatchEvent(new PointerEvent(type, { ...at, pointerType, bubbles: true }));
  };
  for (const stroke of digit.split(/(?=M)/)) {
    path.setAttribute("d", stroke);
    send("pointerdown", 0);
    for (let i = 1; i <= 40; i++) send("pointermove", i / 40);
    send("pointerup", 1);
  }
}

async function drawDigits(hand) {
  let guesses = "";
  for (const digit of DIGITS) {
    $("clear").click();
    draw(digit, hand);
    await until(() => waiting.length === 0);
    guesses += $("guess").textContent;
  }
  say(`the ${hand.pointerType} drew ${guesses}`);
}

async function writeAfter(prompt) {
  $("prompt").value = prompt;
  $("write").click();
  await until(() => run || $("complaint").textContent);
  await until(() => !run);
  return $("text").textContent;
}

async function useWriter(characters) {
  const elements = () => document.querySelectorAll("*").length;
  say(`with no prompt it wrote ${[...(await writeAfter(""))].length} characters`);
  const before = elements(), prompt = characters.join("") + characters.toReversed().join("");
  say(`the vocabulary ${(await writeAfter(prompt)).startsWith(prompt) ? "is" : "is not"} shown`);
  $("temperature").value = 0;
  const text = await writeAfter("<\/script><i>");
  say(`it wrote ${text.slice(0, 60).replaceAll("\n", " ")}`);
  say(`it added ${elements() - before} elements`);
  await writeAfter("<Ж\t🦉");
  say($("complaint").textContent);
}

async function check() {
  const characters = await loaded;
  await compareDigits();
  await compareText(characters);
  await drawDigits({ size: 1.6, left: 10, top: 10, pointerType: "mouse" });
  await drawDigits({ size: 0.5, left: 110, top: 20, pointerType: "touch" });
  await useWriter(characters);
  await call("feed", "Ж").catch(() => say($("failure").textContent));
}

check().catch(say).finally(() => say("no more"));
