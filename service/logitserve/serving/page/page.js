// Names and values reach the page only as text nodes and properties, never as markup.
const MOST_BARS = 10;
const MOST_PARTS = 5;
const MOST_CHOICES = 50;

const byId = (id) => document.getElementById(id);
let key = "";
let model;
let readers = [];
let latest = 0;

function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

async function call(path, body) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const post = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { headers, ...post });
  byId("unlock").hidden = response.status !== 401;
  if (response.status === 401) {
    byId("key").focus();
    throw new Error(key ? "That key was refused." : "");
  }
  const reply = await response.json();
  if (response.ok) return reply;
  if (!Array.isArray(reply.detail)) throw new Error(reply.detail ?? response.statusText);
  throw new Error(reply.detail.map(({ loc, msg }) => [...loc.slice(3), msg].join(": ")).join("; "));
}

function showError(message) {
  byId("error").textContent = message;
  byId("error").hidden = !message;
}

async function start() {
  try {
    const { models } = await call("models");
    byId("models").replaceChildren(...models.map(({ name }) => new Option(name)));
    byId("chooser").hidden = models.length < 2;
    byId("models").onchange = ({ target }) => showModel(models[target.selectedIndex]);
    showModel(models[0]);
  } catch (error) {
    showError(error.message);
  }
}

function showModel(chosen) {
  model = chosen;
  document.title = `${model.name} · logitserve`;
  byId("title").textContent = model.name;
  const [example] = model.example.instances;
  const controls = model.fields.map((field, index) => control(field, example[field.name], index));
  readers = controls.map(({ read }) => read);
  byId("fields").replaceChildren(...controls.map(({ label }) => label));
  byId("model").hidden = false;
  predict();
}

// What does not read as a number is sent as typed, so that the server says what is wrong.
const asNumber = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);

const PARSERS = {
  number: asNumber,
  boolean: (text) => ({ true: true, false: false })[text] ?? text,
  vector: (text) => {
    const cells = text.split(/[\s,;:"{}[\]]+/).filter(Boolean).map(asNumber);
    if (!text.includes(":")) return cells;
    return Object.fromEntries(cells.flatMap((cell, i) => (i % 2 ? [[cells[i - 1], cell]] : [])));
  },
};

// A sparse vector is typed as "position: value" pairs.
function typed(example) {
  if (Array.isArray(example)) return example.join(", ");
  if (typeof example !== "object") return example;
  return Object.entries(example).map((pair) => pair.join(": ")).join(", ");
}

function control({ name, kind, schema }, example, index) {
  const listed = { boolean: [true, false], category: (schema.anyOf?.[0] ?? schema).examples }[kind];
  const options = listed?.map((choice) => new Option(choice, choice));
  const long = kind === "text" || kind === "vector";
  const input = element(long ? "textarea" : listed?.length <= MOST_CHOICES ? "select" : "input");
  const label = element("label", {}, element("span", {}, name), input);
  if (input instanceof HTMLSelectElement) {
    input.append(...options, ...(schema.anyOf ? [new Option("(missing)", "")] : []));
  } else if (options) {
    label.append(element("datalist", { id: `choices-${index}` }, ...options));
    input.setAttribute("list", `choices-${index}`);
  }
  input.value = typed(example ?? "");
  const parse = PARSERS[kind] ?? String;
  const read = () => [name, input.value.trim() || kind === "text" ? parse(input.value) : null];
  return { label, read };
}

async function predict() {
  const turn = ++latest;
  const path = `models/${encodeURIComponent(model.name)}/predict`;
  const body = { instances: [Object.fromEntries(readers.map((read) => read()))], explain: true };
  showCurl(path, body);
  const reply = await call(path, body).catch((error) => error);
  if (turn !== latest) return;
  const failed = reply instanceof Error;
  showError(failed ? reply.message : "");
  byId("answer").hidden = failed;
  if (!failed) showAnswer(reply);
}

function showCurl(path, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  byId("curl").textContent = [
    `curl ${quoted(new URL(path, location.href).href)}`,
    "-H 'Content-Type: application/json'",
    ...(key ? ['-H "Authorization: Bearer $LOGITSERVE_API_KEY"'] : []),
    `-d ${quoted(JSON.stringify(body))}`,
  ].join(" \\\n  ");
}

function showAnswer({ version, classes, predictions, probabilities, warnings, explanations }) {
  byId("about").textContent = `version ${version} · ${classes.length} classes`;
  byId("prediction").textContent = predictions[0];
  const sentences = warnings.map(({ field, message }) => `${field ?? "This row"}: ${message}`);
  byId("warnings").replaceChildren(...sentences.map((text) => element("li", {}, text)));
  const ranked = probabilities[0].map((p, index) => [classes[index], p]).sort((a, b) => b[1] - a[1]);
  const bars = ranked.slice(0, MOST_BARS).map(([name, p]) => bar(name, p, 0, p.toFixed(3)));
  byId("probabilities").replaceChildren(...bars.flat());
  showExplanation(explanations[0]);
}

function showExplanation({ winner, runner_up, difference, baseline, contributions }) {
  const signed = new Intl.NumberFormat("en", {
    signDisplay: "exceptZero",
    minimumFractionDigits: 2,
    maximumFractionDigits: 2,
  }).format;
  const lines = contributions.slice(0, MOST_BARS).flatMap(({ field, contribution, parts }) => {
    const details = parts.length > 1 ? parts.slice(0, MOST_PARTS) : [];
    const indented = details.map((part) => [part.name, part.contribution, "part"]);
    return [[field, contribution, ""], ...indented];
  });
  const reach = (sign) => Math.max(0, ...lines.map(([, value]) => sign * value));
  const span = Math.max(reach(1) + reach(-1), 1);
  const bars = lines.map(([name, value, className]) =>
    bar(name, value / span, reach(-1) / span, signed(value), className),
  );
  byId("rivals").textContent = `Why ${winner} and not ${runner_up}`;
  byId("contributions").replaceChildren(...bars.flat());
  byId("sum").textContent =
    `${winner} leads by ${difference.toFixed(2)}: the fields' ${signed(difference - baseline)}` +
    ` and a baseline of ${signed(baseline)}. A number at its average, as in the example, adds 0.`;
}

// `length` and `origin` are shares of the track. A negative length runs to the left.
function bar(name, length, origin, text, className = "") {
  const fill = element("div", { className: length < 0 ? "bar against" : "bar" });
  fill.style.width = `${100 * Math.abs(length)}%`;
  fill.style.marginLeft = `${100 * (origin + Math.min(length, 0))}%`;
  return [
    element("span", { className }, String(name)),
    element("div", { className: "track" }, fill),
    element("span", { className: `value ${className}` }, text),
  ];
}

byId("row").onsubmit = (event) => {
  event.preventDefault();
  predict();
};
byId("reset").onclick = () => showModel(model);
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  key = byId("key").value;
  start();
};
start();
