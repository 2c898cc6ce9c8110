// The newest version of a job's transcript, and the changes that are sent to it.

import { address, ApiError, get, request } from "../api.js";

export const loadTranscript = (id, version) =>
  get(`jobs/${id}/result`, { format: "json", words: true, version });

export class Document {
  #saving = Promise.resolve();

  /** `onChange` is given the version that a new one has replaced. */
  constructor(jobId, transcript, onChange) {
    Object.assign(this, { jobId, transcript, onChange });
  }

  /**
   * `changeOf` makes the change from the newest version, and is asked again if someone else has
   * saved meanwhile. It may throw if the two cannot both stand. Changes are sent one at a time.
   */
  save(changeOf) {
    const url = address(`jobs/${this.jobId}/transcript`, { words: true });
    const attempt = async () => {
      const body = { ...changeOf(this.transcript), version: this.transcript.version };
      try {
        this.#adopt(await request("PATCH", url, { body }));
      } catch (error) {
        if (error.code !== "stale_version") throw error;
        this.#adopt(await loadTranscript(this.jobId));
        await attempt();
      }
    };
    return (this.#saving = this.#saving.then(attempt, attempt));
  }

  #adopt(transcript) {
    const before = this.transcript;
    this.transcript = transcript;
    this.onChange(before);
  }
}

export const conflict = (message) => new ApiError(409, { code: "conflict", message });
