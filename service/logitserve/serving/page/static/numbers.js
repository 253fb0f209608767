// Numbers and vectors, as people type or paste them.
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

const isNumber = (text) => DECIMAL.test(text.trim()) && Number.isFinite(Number(text));

// What does not read as a number is sent as typed, so that the server says what is wrong.
export const readNumber = (text) => (isNumber(text) ? Number(text) : text);

export function writeVector(value, { first_index }) {
  if (Array.isArray(value)) return value.join(", ");
  return Object.entries(value).map(([at, cell]) => `${+at + (first_index ?? 0)}:${cell}`).join(" ");
}

export function readVector(text, field) {
  if (!text.includes(":")) return text.split(/[\s,;[\]]+/).filter(Boolean).map(readNumber);
  // A JSON object is a request's own form, whose positions always count from 0.
  const isJson = text.trim().startsWith("{");
  const cells = readPairs(text, isJson ? 0 : (field.first_index ?? 0));
  const width = field.shape.reduce((a, b) => a * b);
  for (const [position, { entry }] of cells) {
    if (position < width) continue;
    // As in a LibSVM file, a feature past the last that training saw is no evidence.
    if (isJson || field.first_index == null) throw new Error(`"${entry}" is past the last position`);
    cells.delete(position);
  }
  if (!field.sparse) return Array.from({ length: width }, (_, at) => cells.get(at)?.value ?? 0);
  return Object.fromEntries([...cells].map(([position, { value }]) => [position, value]));
}

function readPairs(text, first) {
  const bare = text.replace(/#.*|["{}]/g, "").replace(/[ \t]+:/g, ":");
  // A value may stand apart from its colon, but the next pair is no value.
  const tidy = bare.replace(/:[ \t]+(?=[^\s,;:]+(?:[\s,;]|$))/g, ":");
  const cells = new Map();
  for (const entry of tidy.split(/[\s,;]+/).filter(Boolean)) {
    const [, index, value] = entry.match(/^(\d+):(.+)$/) ?? [];
    if (!entry.includes(":")) throw new Error(`"${entry}" has no position; if it is a label, leave it out`);
    if (!index || !isNumber(value)) throw new Error(`"${entry}" is not position:number`);
    if (index < first) throw new Error(`"${entry}" is before the first position, which is ${first}`);
    if (cells.has(index - first)) throw new Error(`"${entry}" repeats position ${+index}`);
    cells.set(index - first, { entry, value: Number(value) });
  }
  return cells;
}
