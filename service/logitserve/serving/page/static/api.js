// Calls to the server. The key is kept only here, so a reload forgets it.
let key = "";

export const setKey = (typed) => (key = typed.trim());
export const modelPath = (name) => `models/${encodeURIComponent(name)}`;

// `faults` are {field, message}, where `field` is undefined for a fault of the whole request.
export class Failure extends Error {
  constructor(message, status, faults = [{ message }]) {
    super(message);
    Object.assign(this, { status, faults });
  }
}

export async function call(path, body) {
  if (/[^ -~]/.test(key)) throw new Failure("That key was refused.", 401);
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const post = body && { method: "POST", body: JSON.stringify(body) };
  let response, text;
  try {
    response = await fetch(path, { headers, cache: "no-store", ...post });
    text = await response.text();
  } catch {
    throw new Failure("The server cannot be reached. Check that it is running, and try again.");
  }
  const { ok, status } = response;
  if (status === 401) throw new Failure(key ? "That key was refused." : "", status);
  const reply = parse(text);
  if (ok && reply) return reply;
  if (Array.isArray(reply?.detail)) {
    const faults = reply.detail.map(({ loc, msg }) => ({ field: loc[3], message: msg }));
    throw new Failure(faults[0].message, status, faults);
  }
  const unknown = `The server, or a proxy in front of it, gave no answer (status ${status}). Try again.`;
  throw new Failure(typeof reply?.detail === "string" ? reply.detail : unknown, status);
}

// A class may be an integer that a JavaScript number would round.
function parse(text) {
  const exact = (_, value, { source = "" } = {}) =>
    /^-?\d{16,}$/.test(source) && !Number.isSafeInteger(value) ? source : value;
  try {
    return JSON.parse(text, exact);
  } catch {
    return undefined;
  }
}

export function curlCommand(path, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return [
    `curl ${quoted(new URL(path, location.href).href)}`,
    "-H 'Content-Type: application/json'",
    ...(key ? ['-H "Authorization: Bearer $LOGITSERVE_API_KEY"'] : []),
    `-d ${quoted(JSON.stringify(body))}`,
  ].join(" \\\n  ");
}
