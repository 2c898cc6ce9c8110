// Requests to the API. Addresses are relative, so a proxy may serve all of it under a path.

const PATIENCE_MILLISECONDS = 30_000;

/** What /v1/session said of this server. */
export const server = {
  needs_key: false,
  role: "admin",
  folders: [],
  languages: [],
  max_upload_bytes: Infinity,
  forms: { options: {}, text_formats: {}, audio_formats: {} },
};

/** Whether the key has one of these roles. The server checks for itself. */
export const may = (...roles) => ["admin", ...roles].includes(server.role);

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, { code, message, param } = {}) {
    super(message ?? (status ? `the server answered ${status}` : "the server cannot be reached"));
    Object.assign(this, { status, code, param });
  }
}

export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export function address(path, query) {
  return withQuery(`v1/${path}`, query);
}

export function refusal(status, text) {
  if (status === 401) dispatchEvent(new Event("signedout"));
  try {
    return new ApiError(status, JSON.parse(text).error);
  } catch {
    return new ApiError(status); // a proxy's own page
  }
}

export async function request(method, url, { body, headers } = {}) {
  // Only the wait for an answer is limited: a long transcript may take longer to arrive.
  const patience = new AbortController();
  const timer = method === "GET" && setTimeout(() => patience.abort(), PATIENCE_MILLISECONDS);
  let response, text;
  try {
    response = await fetch(url, {
      method,
      body: body && JSON.stringify(body),
      headers: { ...(body && { "Content-Type": "application/json" }), ...headers },
      cache: "no-store",
      signal: patience.signal,
    });
    clearTimeout(timer);
    text = await response.text();
  } catch {
    throw new ApiError(0);
  }
  if (!response.ok) throw refusal(response.status, text);
  return response.headers.get("Content-Type")?.includes("json") && text ? JSON.parse(text) : null;
}

export const get = (path, query) => request("GET", address(path, query));
export const send = (method, path, body) => request(method, address(path), { body });

/** Not crypto.randomUUID, which a page lacks over plain HTTP. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Returns a function that posts. Until a post is answered, the same again makes nothing new. */
export function poster() {
  let unanswered = null;
  return async (path, body, query) => {
    const text = JSON.stringify([path, body]);
    if (unanswered?.text !== text) unanswered = { text, key: newKey() };
    const headers = { "Idempotency-Key": unanswered.key };
    const answer = await request("POST", address(path, query), { body, headers });
    unanswered = null;
    return answer;
  };
}

/** Null if there is no such thing any more. */
export function find(path) {
  return get(path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
}
