// A field that takes pictures: one can be dropped, chosen or drawn. Its text is then a data URL.
import { element } from "./dom.js";

const SIDE = 280;
const PEN = 12;
// A larger file would not fit in a JSON row, so it is shrunk first.
const LARGEST_FILE = 3e6;
const SHRUNK_SIDE = 800;
// A stroke's width as a share of the drawing's size, as with a felt pen.
const STROKE = 0.125;

// `numbers` is the control for an array of pixels, where the field is a vector.
export function pictureControl({ name, picture }, numbers) {
  const input = numbers?.input ?? element("textarea", { hidden: true });
  const scale = SIDE / Math.max(picture.height, picture.width);
  const size = { width: Math.round(picture.width * scale), height: Math.round(picture.height * scale) };
  const canvas = element("canvas", { ...size, className: "drawing", role: "img" });
  canvas.ariaLabel = `${name}: draw here, or drop a picture`;
  const context = canvas.getContext("2d");
  const background = picture.background ?? [255];
  const paper = `rgb(${[0, 1, 2].map((channel) => background[channel] ?? background[0])})`;
  const ink = background.reduce((sum, level) => sum + level) / background.length < 128 ? "#fff" : "#000";
  let strokes = [];
  let drawing = false;

  function send(url) {
    input.value = url;
    input.dispatchEvent(new Event("input", { bubbles: true }));
    if (url) input.form.requestSubmit();
  }

  function paint(target, lineWidth, place = (point) => point) {
    target.fillStyle = paper;
    target.fillRect(0, 0, size.width, size.height);
    Object.assign(target, { strokeStyle: ink, lineWidth, lineCap: "round", lineJoin: "round" });
    for (const stroke of strokes) {
      target.beginPath();
      for (const point of [stroke[0], ...stroke]) target.lineTo(...place(point));
      target.stroke();
    }
  }

  // The training pictures' ink fills the middle, so the strokes are drawn again to do the same.
  function framed() {
    if (!picture.background) return canvas;
    const sides = [size.width, size.height];
    const spans = [0, 1].map((axis) => strokes.flat().map((point) => point[axis]));
    const [lows, highs] = [Math.min, Math.max].map((pick) => spans.map((span) => span.reduce((a, b) => pick(a, b))));
    const share = Math.max(...sides.map((side, axis) => (highs[axis] - lows[axis]) / side), 0.01);
    const zoom = (picture.extent * (1 - STROKE)) / share;
    const place = (point) => point.map((at, axis) => sides[axis] / 2 + zoom * (at - (lows[axis] + highs[axis]) / 2));
    const copy = element("canvas", size);
    paint(copy.getContext("2d"), STROKE * picture.extent * Math.min(...sides), place);
    return copy;
  }

  function preview(url) {
    strokes = [];
    paint(context, PEN);
    const onload = ({ target }) => strokes.length || context.drawImage(target, 0, 0, size.width, size.height);
    if (url.startsWith("data:")) element("img", { onload, src: url });
  }

  // The server gets the file's own bytes, and so reads it as it would an upload.
  async function load(file) {
    if (!file) return;
    const url = file.size > LARGEST_FILE ? await shrunk(file).catch(() => dataUrl(file)) : await dataUrl(file);
    preview(url);
    send(url);
  }

  function extend({ offsetX, offsetY }) {
    const zoom = size.width / canvas.clientWidth;
    strokes.at(-1).push([offsetX * zoom, offsetY * zoom]);
    paint(context, PEN);
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drawing = true;
    strokes.push([]);
    extend(event);
  };
  canvas.onpointermove = (event) => drawing && extend(event);
  canvas.onpointerup = canvas.onpointercancel = () => {
    if (drawing) send(framed().toDataURL());
    drawing = false;
  };

  const chooser = element("input", { type: "file", accept: "image/*", ariaLabel: `${name}: choose a picture` });
  chooser.oninput = (event) => event.stopPropagation();
  chooser.onchange = () => load(chooser.files[0]);
  const onclick = () => {
    chooser.value = "";
    preview("");
    send("");
  };
  const hint = element("div", { className: "soft" }, "Draw here, or drop a picture.");
  const clear = element("button", { type: "button", onclick }, "Clear");
  const area = element("div", { className: "picture" }, canvas, hint, clear, chooser);
  area.ondragover = (event) => event.preventDefault();
  area.ondrop = (event) => {
    event.preventDefault();
    load(event.dataTransfer.files[0]);
  };
  queueMicrotask(() => preview(input.value)); // Once the form has given it its first value.
  return {
    input,
    extras: [...(numbers?.extras ?? []), area],
    write: (value) => (value.b64 ? `data:image/png;base64,${value.b64}` : (numbers?.write(value) ?? "")),
    read: (text) => (text.startsWith("data:") ? { b64: text.slice(text.indexOf(",") + 1) } : numbers.read(text)),
  };
}

function dataUrl(file) {
  return new Promise((resolve) => {
    Object.assign(new FileReader(), { onload: ({ target }) => resolve(target.result) }).readAsDataURL(file);
  });
}

async function shrunk(file) {
  const bitmap = await createImageBitmap(file);
  const scale = Math.min(SHRUNK_SIDE / Math.max(bitmap.width, bitmap.height), 1);
  const canvas = element("canvas", { width: Math.ceil(bitmap.width * scale), height: Math.ceil(bitmap.height * scale) });
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL();
}

// What the model saw of each picture, and beside it the regions that spoke for the answer.
export function pictureFigures(contributions, winner) {
  return contributions.flatMap(({ field, picture }) => {
    if (!picture) return [];
    const seen = () => element("img", { src: `data:image/png;base64,${picture.seen}`, alt: "" });
    const figure = (caption, ...layers) =>
      element("figure", {}, element("div", {}, ...layers), element("figcaption", { className: "soft" }, caption));
    const figures = [figure(`${field}, as the model saw it`, seen())];
    if (picture.regions) {
      figures.push(figure(`Blue spoke for ${winner}, red against`, seen(), heatMap(picture.regions)));
    }
    return figures;
  });
}

function heatMap(regions) {
  const canvas = element("canvas", { height: regions.length, width: regions[0].length });
  const strongest = Math.max(...regions.flat().map(Math.abs)) || 1;
  const colour = (value) => [...(value > 0 ? [31, 110, 255] : [255, 62, 42]), (200 * Math.abs(value)) / strongest];
  const pixels = new Uint8ClampedArray(regions.flat().flatMap(colour));
  canvas.getContext("2d").putImageData(new ImageData(pixels, canvas.width), 0, 0);
  return canvas;
}
