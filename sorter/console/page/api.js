// Talks to the console's process, and holds what every screen needs to know.

import { isEnglish, language, t } from "./language.js";

export const known = { status: null, session: null, line: null };
export const changes = new EventTarget();

const READ_WITHIN_MS = 6000;
const DONE_WITHIN_MS = 20_000;
const AGAIN_AFTER_MS = 1000;

/** The options of a request that may take minutes. Any other is given up, since a network can fail silently. */
export const patiently = { signal: null };

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The line gives its alarms, refusals and reports in the language that is asked for. */
export function url(path, query) {
  const search = String(new URLSearchParams({ ...query, ...(!isEnglish && { language: language.locale }) }));
  return `/api/${path}${search && `?${search}`}`;
}

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

const nameOf = (response) => decodeURIComponent(response.headers.get("Content-Disposition").match(/([^'"]+)"?$/)[1]);

export async function call(method, address, body, options = {}) {
  const isFile = body instanceof Blob;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  const signal = AbortSignal.timeout(method === "GET" ? READ_WITHIN_MS : DONE_WITHIN_MS);
  let response, answer;
  try {
    response = await fetch(address, {
      method,
      headers,
      body: isFile ? body : JSON.stringify(body),
      signal,
      ...options,
    });
    if (response.ok && options.asFile) return new File([await response.blob()], nameOf(response));
    answer = response.headers.get("Content-Type")?.includes("json") ? await response.json() : null;
  } catch {
    throw new Refusal(0, t("The line did not answer, so that may not have been done."));
  }
  if (!response.ok) throw new Refusal(response.status, answer?.error ?? t("The console failed. Its log says why."));
  return answer;
}

export const get = (path, query, options) => call("GET", url(path, query), undefined, options);
export const post = (path, body, options) => call("POST", url(path), body, options);
export const remove = (path, query) => call("DELETE", url(path, query));

export function learn(news) {
  Object.assign(known, news);
  changes.dispatchEvent(new Event("change"));
}

/** Fetched first, so that a refusal is shown and does not take the page's place. */
export async function download(address) {
  const file = await call("GET", address, undefined, { ...patiently, asFile: true });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: file.name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** What a screen does for as long as it is shown. */
export class Visit {
  #ended = new AbortController();

  constructor(parent) {
    parent?.#ended.signal.addEventListener("abort", () => this.end());
  }

  get ended() {
    return this.#ended.signal.aborted;
  }

  end() {
    this.#ended.abort();
  }

  /** For an event of `changes`. */
  on(name, listener) {
    changes.addEventListener(name, listener, { signal: this.#ended.signal });
  }

  /** With the status now, and with each new one. */
  watch(show) {
    const tell = () => known.status && show(known.status);
    this.on("change", tell);
    tell();
  }

  /** One request at a time, so that a slow line is not asked more, and the browser keeps a connection for Stop. */
  async every(ms, work) {
    while (!this.ended) {
      try {
        if (!document.hidden) await work();
      } catch (error) {
        if (!(error instanceof Refusal)) reportError(error);
      }
      await sleep(ms);
    }
  }

  /** For what a screen reads only once. It is asked for again until the line answers, and a refusal is thrown. */
  async load(work) {
    while (!this.ended) {
      try {
        return await work();
      } catch (error) {
        if (![0, 503].includes(error.status)) throw error;
      }
      await sleep(AGAIN_AFTER_MS);
    }
  }

  /** Calls `work` now, and whenever `read` finds something else in the status. */
  whenever(read, work) {
    let last;
    this.watch((status) => {
      const now = JSON.stringify([read(status)]);
      if (now !== last) work(status);
      last = now;
    });
  }
}
