// What the API's codes are called here. A code that a newer server adds is shown as it is.

export const STATES = {
  queued: ["Queued", "plain"],
  listing: ["Listing", "busy"],
  running: ["Running", "busy"],
  paused: ["Paused", "plain"],
  succeeded: ["Done", "good"],
  finished: ["Finished", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "plain"],
  skipped: ["Skipped", "plain"],
};

export const WARNINGS = {
  low_confidence: "Unsure text",
  repetition: "Repeated text",
  uncertain_language: "Unsure language",
  token_limit: "Text cut off",
  no_word_times: "No word times",
  no_speech: "No speech",
  truncated: "Cut short",
  damaged: "Damaged audio",
  other_tracks: "Other sound tracks",
};

export const SKIP_REASONS = {
  unchanged: "unchanged",
  unreadable: "still unreadable",
  held: "left to an earlier run",
  being_written: "still being written",
  other: "not media, or repeated",
};

export const FORMATS = { txt: "Text", srt: "SRT", vtt: "WebVTT", tsv: "TSV", json: "JSON" };

export const SWITCHES = { words: "Time each word", split_channels: "Split channels" };

export const switchNames = (options) =>
  Object.keys(SWITCHES)
    .filter((name) => options?.[name])
    .map((name) => SWITCHES[name])
    .join(", ");
export const channelName = (channel) => `Channel ${channel}`;
export const warningName = (code) => WARNINGS[code] ?? code;
