"""The real command with the model and the audio left out: each file at once gives one sentence."""

from speechmill.transcript.document import Coverage, Provenance, Segment, Transcript, Usage
from speechmill_cli.main import app
from speechmill_cli.run import loading
from speechmill_worker.transcription.transcriber import Transcriber as Model


def transcribe(_model: Model, lease, result_options, _file) -> Transcript:
    claim, text = lease.claim, "Nothing was computed for this."
    return Transcript(
        text=text,
        language="en",
        duration=1,
        segments=[Segment(start=0, end=1, text=text, language="en", confidence=1)],
        coverage=Coverage(declared_seconds=1, transcribed_seconds=1, skipped=[]),
        warnings=[],
        usage=Usage(),
        provenance=Provenance(
            source=claim.source,
            source_version=claim.source_version,
            device="none",
            software="benchmark",
            **dict(result_options),
        ),
    )


if __name__ == "__main__":
    loading.load = lambda _model: None
    Model.run, Model.num_threads = transcribe, 21  # as many as whisper-small has on a CPU
    app(prog_name="speechmill")
