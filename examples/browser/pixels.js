// Turns pen strokes into what the network was trained on. Each of those digits fills the height of
// a 32×32 bitmap, is about 20 dots wide, stands upright in the middle, and has about 312 inked dots
// whatever its shape. A pixel is the count of those in a 4×4 block, from 0 to 16.
//
//     const pixels = toPixels([[{ x: 90, y: 20 }, { x: 90, y: 200 }]]);   // any size, any place
"use strict";

const DOTS = 32, MIDDLE = DOTS / 2, INKED_DOTS = 312;
const WIDTH = 14.4, HEIGHT = 26.4; // of the pen's path, which leaves room for its thickness
const END = 3.2; // how much of the top or the bottom shows a digit's slant

const least = (points, axis) => points.reduce((best, p) => Math.min(best, p[axis]), Infinity);
const most = (points, axis) => points.reduce((best, p) => Math.max(best, p[axis]), -Infinity);
const mean = (points, axis) => points.reduce((sum, p) => sum + p[axis], 0) / points.length;
const moved = (strokes, move) => strokes.map((stroke) => stroke.map(move));

// A narrow digit stays narrow, or the wobble of a 1 would become a zigzag.
function fitted(strokes) {
  const points = strokes.flat(), left = least(points, "x"), top = least(points, "y");
  const width = most(points, "x") - left, height = most(points, "y") - top;
  const down = HEIGHT / (height || 1), across = Math.min(WIDTH / (width || 1), down);
  return moved(strokes, (p) => ({
    x: MIDDLE + (p.x - left - width / 2) * across,
    y: MIDDLE + (p.y - top - height / 2) * down,
  }));
}

// From (x, y) to the line from a to b.
function squaredDistance([a, b], x, y) {
  const dx = b.x - a.x, dy = b.y - a.y;
  const along = ((x - a.x) * dx + (y - a.y) * dy) / (dx * dx + dy * dy || 1);
  const t = Math.min(Math.max(along, 0), 1);
  return (a.x + t * dx - x) ** 2 + (a.y + t * dy - y) ** 2;
}

// The dots nearest to the strokes. So a short path gets a thick pen.
function inked(strokes) {
  const lines = strokes.flatMap((stroke) => stroke.map((p, i) => [stroke[i - 1] ?? p, p]));
  const dots = Array.from({ length: DOTS * DOTS }, (_, i) => {
    const x = (i % DOTS) + 0.5, y = Math.floor(i / DOTS) + 0.5;
    return { x, y, far: lines.reduce((d, line) => Math.min(d, squaredDistance(line, x, y)), 1e9) };
  });
  return dots.sort((a, b) => a.far - b.far).slice(0, INKED_DOTS);
}

// Leans the digit until its top and its bottom start equally far left, and centres its ink.
function upright(strokes) {
  const dots = inked(strokes), first = least(dots, "y"), last = most(dots, "y");
  const top = dots.filter((p) => p.y <= first + END), bottom = dots.filter((p) => p.y >= last - END);
  const slant = (least(bottom, "x") - least(top, "x")) / DOTS;
  const x = mean(dots, "x"), y = mean(dots, "y");
  return moved(strokes, (p) => ({ x: MIDDLE + p.x - x - slant * (p.y - y), y: p.y }));
}

function toPixels(strokes) {
  const pixels = new Array(64).fill(0);
  for (const dot of inked(upright(fitted(strokes)))) pixels[8 * (dot.y >> 2) + (dot.x >> 2)]++;
  return pixels;
}
