// Chooses the model, keeps up with its version, and sends the row.
import { hideAnswer, markOutdated, showAnswer } from "./answer.js";
import { call, curlCommand, modelPath, setKey } from "./api.js";
import { byId, showText } from "./dom.js";
import { readRow, recall, remember, rememberRow, showFaults, showForm } from "./form.js";

const POLL_MILLISECONDS = 2000;

let model;
let latest = 0; // Counts edits and requests, so that a late reply is dropped.

async function start() {
  try {
    const { models } = await call("models");
    const chosen = models.find(({ name }) => name === recall("model")) ?? models[0];
    byId("models").replaceChildren(...models.map(({ name }) => new Option(name, name)));
    byId("models").value = chosen.name;
    byId("models").onchange = ({ target }) => showModel(models[target.selectedIndex]);
    byId("chooser").hidden = models.length < 2;
    byId("unlock").hidden = true;
    showText(byId("failure"), "");
    showModel(chosen);
  } catch (failure) {
    if (failure.status === 401) askForKey();
    showText(byId("failure"), failure.message);
  }
}

function askForKey() {
  byId("unlock").hidden = false;
  byId("key").focus();
}

function showModel(chosen, options) {
  model = chosen;
  remember("model", model.name);
  document.title = `${model.name} · logitserve`;
  byId("title").textContent = model.name;
  byId("about").textContent = `version ${model.version} · ${model.classes.length} classes`;
  byId("model").hidden = false;
  hideAnswer();
  showForm(model, options);
  predict();
}

// Returns whether another version is live, which is then shown.
async function followPromotion() {
  const shown = model;
  const live = await call(modelPath(shown.name)).catch(() => shown);
  const changed = model === shown && live.version !== shown.version;
  if (changed) showModel(live);
  return changed;
}

async function predict() {
  const request = ++latest;
  const path = `${modelPath(model.name)}/predict`;
  markOutdated("Predicting…");
  byId("command").hidden = true;
  try {
    const body = { instances: [readRow()], explain: true };
    byId("curl").textContent = curlCommand(path, body);
    byId("command").hidden = false;
    const reply = await call(path, body);
    if (request === latest && reply.version !== model.version) await followPromotion();
    if (request !== latest) return;
    byId("about").textContent = `version ${reply.version} · ${reply.classes.length} classes`;
    showFaults([]);
    showAnswer(reply, model);
  } catch (failure) {
    if (request === latest && failure.status === 422) await followPromotion();
    if (request !== latest) return;
    hideAnswer();
    showFaults(failure.faults ?? [{ message: "The server's reply was not understood." }]);
    if (failure.status === 401) askForKey();
  }
}

byId("row").oninput = () => {
  latest++;
  rememberRow();
  byId("command").hidden = true;
  markOutdated("The input has changed. Press Predict for its answer.");
};
byId("row").onsubmit = (event) => {
  event.preventDefault();
  predict();
};
byId("reset").onclick = () => showModel(model, { reset: true });
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  setKey(byId("key").value);
  start();
};
setInterval(() => model && !document.hidden && followPromotion(), POLL_MILLISECONDS);
start();
