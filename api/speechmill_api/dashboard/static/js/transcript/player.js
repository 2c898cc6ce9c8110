// Plays a job's recording. It keeps a position even if there is nothing to play.

import { address, request } from "../api.js";
import { h, show } from "../dom.js";
import { clock } from "../format.js";
import { icon } from "../icons.js";
import { notice, options } from "../parts.js";
import { legend, Strip } from "./strip.js";

const WORD_MILLISECONDS = 50;
const RATES = ["0.5", "0.75", "1", "1.25", "1.5", "2"].map((rate) => [rate, `${rate}×`]);

export class Player {
  seconds = 0;
  #audio = h("audio", { preload: "metadata" });
  #button = h("button", { class: "play", onclick: () => this.toggle() });
  #time = h("span", { class: "figure" });
  #fault = h("div", { role: "status" });
  #wantsToPlay = false;
  #format;
  #legend;
  #speed;

  /** `onMove` is given the position, and whether the listener chose it. */
  constructor(view, job, transcript, onMove) {
    Object.assign(this, { view, job, onMove, duration: transcript.duration });
    const audio = this.#audio;
    this.strip = new Strip(transcript, (seconds) => this.seek(seconds));
    const onchange = () => this.changeSpeed(0);
    this.#speed = h("select", { "aria-label": "Speed", onchange }, options(RATES, "1"));
    this.#legend = legend(job, transcript);
    this.element = h(
      "section",
      { class: "card player", "aria-label": "Player" },
      audio,
      this.#button,
      this.strip.element,
      h("div", { class: "under" }, this.#time, this.#legend, this.#speed),
      this.#fault,
    );
    view.on(
      audio,
      "timeupdate",
      () => audio.readyState && !audio.error && this.#move(audio.currentTime, false),
    );
    // The browser tells the time only four times a second, which would skip short words.
    if (transcript.segments.some(({ words }) => words?.length)) {
      const tick = () => this.#isPlaying() && onMove(audio.currentTime, false);
      const timer = setInterval(tick, WORD_MILLISECONDS);
      view.signal.addEventListener("abort", () => clearInterval(timer));
    }
    view.on(audio, "loadedmetadata", () => {
      if (this.seconds) audio.currentTime = this.seconds;
    });
    view.on(audio, "error", () => this.#recover());
    for (const type of ["play", "pause"])
      view.on(audio, type, () => audio.error || this.#want(!audio.paused));
    view.signal.addEventListener("abort", () => {
      audio.removeAttribute("src");
      audio.load(); // lets go of the connection, of which a browser has only six
    });
    this.#want(false);
    this.#load("auto");
    this.#draw();
  }

  update(transcript) {
    this.strip.update(transcript);
    show(this.#legend, [...legend(this.job, transcript).children]);
  }

  changeSpeed(steps) {
    const select = this.#speed;
    select.selectedIndex = Math.max(0, Math.min(select.selectedIndex + steps, RATES.length - 1));
    this.#audio.playbackRate = this.#audio.defaultPlaybackRate = Number(select.value);
  }

  seek(seconds) {
    this.#move(Math.max(0, Math.min(seconds, this.duration)), true);
    this.#audio.currentTime = this.seconds;
  }

  playFrom(seconds) {
    this.seek(seconds);
    this.#play();
  }

  toggle() {
    if (this.#wantsToPlay) return this.#audio.pause();
    this.onMove(this.seconds, true);
    this.#play();
  }

  #isPlaying() {
    return !this.#audio.paused && !this.#audio.error && this.#audio.readyState > 0;
  }

  #play() {
    if (this.#audio.error) return;
    this.#want(true);
    this.#audio.play().catch(() => {}); // the error event tells of faults, and a pause is none
  }

  #want(toPlay) {
    this.#wantsToPlay = toPlay;
    this.#button.ariaLabel = toPlay ? "Pause" : "Play";
    show(this.#button, icon(toPlay ? "pause" : "play"));
  }

  #load(format) {
    this.#format = format;
    this.#button.disabled = false;
    show(this.#fault);
    this.#audio.src = address(`jobs/${this.job.id}/audio`, { format });
    this.#audio.currentTime = this.seconds; // so that it never reports 0 while it loads
    if (this.#wantsToPlay) this.#play();
  }

  /** An audio element does not tell why it failed, so the server is asked. */
  async #recover() {
    const probe = request("GET", this.#audio.src, { headers: { Range: "bytes=0-0" } });
    const refusal = await probe.then(
      () => null,
      (error) => error,
    );
    if (this.view.signal.aborted) return;
    if (!refusal && this.#format === "auto") return this.#load("wav"); // this browser lacks the codec
    this.#want(false);
    this.#button.disabled = true;
    const message = `No audio: ${refusal?.message ?? "the browser cannot play this recording"}`;
    const retry = h(
      "button",
      { class: "button small", onclick: () => this.#load("auto") },
      "Try again",
    );
    show(this.#fault, notice("warn", { message }, retry));
  }

  #move(seconds, isJump) {
    this.seconds = seconds;
    this.#draw();
    this.onMove(seconds, isJump);
  }

  #draw() {
    this.#time.textContent = `${clock(this.seconds)} / ${clock(this.duration)}`;
    this.strip.point(this.seconds);
  }
}
