// What the API's codes are called here. A code that a newer server adds is shown as it is.

import { server } from "./api.js";

export const STATES = {
  queued: ["Queued", "plain"],
  listing: ["Listing", "busy"],
  running: ["Running", "busy"],
  paused: ["Paused", "plain"],
  succeeded: ["Done", "good"],
  finished: ["Finished", "good"],
  failed: ["Failed", "bad"],
  all_failed: ["All files failed", "bad"],
  some_failed: ["Some failed", "warn"],
  cancelled: ["Cancelled", "plain"],
  skipped: ["Skipped", "plain"],
};

const TRANSCRIPTION_WARNINGS = {
  low_confidence: "Unsure text",
  repetition: "Repeated text",
  uncertain_language: "Unsure language",
  token_limit: "Text cut off",
  no_word_times: "No word times",
  no_speech: "No speech",
  truncated: "Cut short",
  damaged: "Damaged audio",
  overlap: "Two people at once",
  same_channels: "Channels not named",
  other_tracks: "Other sound tracks",
  output_kept: "Output kept",
};

const SYNTHESIS_WARNINGS = {
  unspoken: "Words left out",
  no_cover: "No cover",
  other_language: "Another language",
  mismatch: "Differs from the text",
  token_limit: "Speech cut off",
  output_kept: "Output kept",
};

/** Of a list that holds both kinds. */
export const WARNINGS = {
  ...TRANSCRIPTION_WARNINGS,
  ...SYNTHESIS_WARNINGS,
  token_limit: "Cut off",
};

export const KINDS = {
  transcribe: {
    choice: "Transcribe recordings",
    sources: "Recordings",
    pattern: "*.mp3",
    output: "Write transcripts to",
    outputHint: "Optional. They can be read, searched and downloaded here in any case.",
    doing: "Transcribing…",
    done: "Transcribed",
    failed: "This file could not be transcribed",
    deleted: "Its transcript goes, and so does its recording if that was uploaded.",
    results: "transcripts",
    lines: "Transcript",
    warnings: TRANSCRIPTION_WARNINGS,
  },
  synthesize: {
    choice: "Speak texts",
    sources: "Texts",
    pattern: "*.md",
    output: "Write audio to",
    outputHint: "Optional. It can be played and downloaded here in any case.",
    doing: "Speaking…",
    done: "Spoken",
    failed: "This text could not be spoken",
    deleted: "Its audio goes, and so does its text if that was typed or uploaded.",
    results: "audio",
    lines: "Text",
    warnings: SYNTHESIS_WARNINGS,
  },
};

const SKIP_REASONS = {
  unchanged: "unchanged",
  unreadable: "still unreadable",
  held: "left to an earlier run",
  being_written: "still being written",
  other: "not media, or repeated",
};

export const channelName = (channel) => `Channel ${channel}`;

/** `work` is a job, a batch, or a schedule's batch, which leaves out the default kind. */
export const isSpeech = (work) => work.kind === "synthesize";
export const wordsFor = (work) => KINDS[work.kind] ?? KINDS.transcribe;
export const warningName = (work, code) => wordsFor(work).warnings[code] ?? code;
export const skipReason = (work, reason) =>
  reason === "other" && isSpeech(work) ? "not text, or repeated" : (SKIP_REASONS[reason] ?? reason);

/** What a batch writes, of which a schedule holds only what it was given. */
export function outputFormats(batch) {
  const { format, formats = isSpeech(batch) ? [] : ["txt"] } = batch.options ?? {};
  const needsAudio = isSpeech(batch) && !formats.some((name) => name in server.forms.audio_formats);
  return [...new Set(["json", ...formats, format ?? (needsAudio && "wav")])].filter(Boolean);
}
