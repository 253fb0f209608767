// A control for each kind of field: (field) => {input, extras, write, read}.
//   input: the labelled element. Its `value` is text, and it sends "input" events.
//   extras: other elements, shown under it.
//   write(json): that text for a JSON value. read(text): the reverse, or it throws an Error.
import { element } from "./dom.js";
import { readNumber, readVector, writeVector } from "./numbers.js";
import { pictureControl } from "./picture.js";

const MOST_SHOWN_LEVELS = 8;

const CONTROLS = {
  number: () => ({ input: element("input"), read: readNumber }),
  text: () => ({ input: element("textarea"), empty: "" }),
  boolean,
  category,
  vector: (field) => (field.picture ? pictureControl(field, vector(field)) : vector(field)),
  image: (field) => pictureControl(field),
};

// `empty` is what a blank control sends.
export function controlFor(field) {
  const defaults = { extras: [], write: String, read: String, empty: null };
  return { ...defaults, ...(CONTROLS[field.kind]?.(field) ?? { input: element("input") }) };
}

function boolean() {
  const options = [new Option("true"), new Option("false"), new Option("(missing)", "")];
  return { input: element("select", {}, ...options), read: (text) => text === "true" };
}

function category({ name, schema }) {
  const levels = (schema.anyOf?.[0] ?? schema).examples ?? [];
  const options = levels.map((level) => new Option(level, level));
  const list = element("datalist", { id: `levels-${encodeURIComponent(name)}` }, ...options);
  const input = element("input");
  input.setAttribute("list", list.id);
  // A browser offers only the levels that match what is already typed, so a few are shown too.
  const choice = (level) => {
    const onclick = () => {
      input.value = level;
      input.dispatchEvent(new Event("input", { bubbles: true }));
    };
    return element("button", { type: "button", tabIndex: -1, onclick }, level);
  };
  const shown = levels.length <= MOST_SHOWN_LEVELS ? levels.map(choice) : [];
  return { input, extras: [list, element("div", { className: "levels" }, ...shown)] };
}

function vector(field) {
  const size = `${field.shape.join(" × ")} numbers`;
  const pairs = `, or position:number pairs that count from ${field.first_index ?? 0}`;
  const hint = field.sparse || field.first_index != null ? size + pairs : size;
  return {
    input: element("textarea"),
    extras: [element("div", { className: "soft" }, hint)],
    write: (value) => writeVector(value, field),
    read: (text) => readVector(text, field),
  };
}
