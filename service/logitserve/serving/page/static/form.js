// The row being edited. What was typed is kept for the tab's life, so that it survives a reload.
import { Failure } from "./api.js";
import { controlFor } from "./controls.js";
import { byId, element, showText } from "./dom.js";

let controls = new Map();
let storageKey;

export function recall(key) {
  try {
    return JSON.parse(sessionStorage.getItem(`${location.pathname} ${key}`));
  } catch {
    return null;
  }
}

export function remember(key, value) {
  try {
    sessionStorage.setItem(`${location.pathname} ${key}`, JSON.stringify(value));
  } catch {
    // Storage is full or forbidden, and the page works without it.
  }
}

// Typed text is offered again only to a field that reads it the same way.
const identity = ({ name, kind, shape, first_index }) => JSON.stringify([name, kind, shape, first_index]);

export function showForm(model, { reset = false } = {}) {
  storageKey = `row ${model.name}`;
  if (reset) remember(storageKey, []);
  const typed = new Map(recall(storageKey));
  const [example] = model.example.instances;
  controls = new Map();
  const rows = model.fields.map((field, index) => {
    const { input, extras, ...control } = controlFor(field);
    const fault = element("p", { id: `fault-${index}`, className: "alert", role: "alert", hidden: true });
    input.value = typed.get(identity(field)) ?? control.write(example[field.name] ?? "");
    input.setAttribute("aria-describedby", fault.id);
    controls.set(field.name, { ...control, field, input, fault });
    const label = element("label", {}, element("span", {}, field.name), input);
    return element("div", {}, label, ...extras, fault);
  });
  byId("fields").replaceChildren(...rows);
}

export function rememberRow() {
  remember(storageKey, [...controls.values()].map(({ field, input }) => [identity(field), input.value]));
}

export function readRow() {
  const cells = [...controls].map(([name, { input, read, empty }]) => {
    try {
      return [name, input.value.trim() ? read(input.value) : empty];
    } catch ({ message }) {
      throw new Failure(message, undefined, [{ field: name, message }]);
    }
  });
  return Object.fromEntries(cells);
}

// Each fault stands at its field, and the others by the button. The first is brought into view.
export function showFaults(faults) {
  const text = (chosen) =>
    chosen.map(({ field, message }) => (field ? `${field}: ${message}` : message)).join("; ");
  for (const [name, { input, fault }] of controls) {
    showText(fault, text(faults.filter(({ field }) => field === name)));
    input.ariaInvalid = !fault.hidden;
  }
  showText(byId("error"), text(faults.filter(({ field }) => !controls.has(field))));
  const first = byId("row").querySelector(".alert:not([hidden])");
  first?.scrollIntoView({ block: "center" });
}
