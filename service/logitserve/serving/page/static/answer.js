// The prediction, its warnings, the probabilities and the explanation.
import { byId, element, showText } from "./dom.js";
import { pictureFigures } from "./picture.js";

const MOST_BARS = 10;
const MOST_PARTS = 5;

const signed = new Intl.NumberFormat("en", {
  signDisplay: "exceptZero",
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
}).format;

// With no reason, the answer on show is that of the form.
export function markOutdated(reason) {
  showText(byId("outdated"), byId("answer").hidden ? "" : reason);
  byId("answer").classList.toggle("outdated", Boolean(reason));
}

export function hideAnswer() {
  byId("answer").hidden = true;
  markOutdated("");
}

export function showAnswer({ classes, predictions, probabilities, warnings, explanations }, model) {
  const labels = [predictions[0]].flat(); // A multi-label model gives a list.
  byId("prediction").textContent = labels.length ? labels.join(", ") : "no label";
  const sentences = warnings.map(({ field, message }) => `${field ?? "This row"}: ${message}`);
  byId("warnings").replaceChildren(...sentences.map((text) => element("li", {}, text)));
  const ranked = probabilities[0].map((p, index) => [classes[index], p]).sort((a, b) => b[1] - a[1]);
  const bars = ranked.slice(0, MOST_BARS).map(([name, p]) => bar(name, p, 0, p.toFixed(3)));
  byId("probabilities").replaceChildren(...bars.flat(), ...more(ranked.slice(MOST_BARS)));
  showExplanation(explanations[0], model);
  byId("answer").hidden = false;
  markOutdated("");
}

function showExplanation({ winner, runner_up, difference, baseline, contributions }, model) {
  const lines = contributions.slice(0, MOST_BARS).flatMap(({ field, contribution, parts }) => {
    const first = model.fields.find(({ name }) => name === field)?.first_index;
    const details = parts.length > 1 ? parts.slice(0, MOST_PARTS) : [];
    const indented = details.map((part) => [asTyped(part.name, first), part.contribution, "part"]);
    return [[field, contribution, ""], ...indented];
  });
  const reach = (sign) => Math.max(0, ...lines.map(([, value]) => sign * value));
  const span = Math.max(reach(1) + reach(-1), 1);
  const bars = lines.map(([name, value, className]) =>
    bar(name, value / span, reach(-1) / span, signed(value), className),
  );
  byId("rivals").textContent = `Why ${winner}` + (runner_up == null ? "" : ` and not ${runner_up}`);
  byId("pictures").replaceChildren(...pictureFigures(contributions, winner));
  byId("contributions").replaceChildren(...bars.flat(), ...more(contributions.slice(MOST_BARS)));
  byId("sum").textContent =
    `${winner} scores ${signed(difference)}${runner_up == null ? "" : ` against ${runner_up}`}:` +
    ` the fields' ${signed(difference - baseline)} and an average row's ${signed(baseline)}.`;
}

// The reply counts a vector's positions from 0, and the form as the training file did.
const asTyped = (name, first) => (first ? name.replace(/\[(\d+)\]$/, (_, at) => `[${+at + first}]`) : name);

const more = ({ length }) => (length ? [element("p", { className: "more soft" }, `And ${length} more`)] : []);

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
