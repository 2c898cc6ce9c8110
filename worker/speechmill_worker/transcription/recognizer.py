"""What a model's name stands for, ready to read windows for the threads of all jobs."""

import threading
from concurrent.futures import Future

from speechmill.transcript.options import Options
from speechmill_models.recognition import RecognitionResult
from speechmill_worker.audio.speech.windows import Window
from speechmill_worker.catalog.loaded_model import LoadedModel
from speechmill_worker.catalog.recognizers import Recognizers
from speechmill_worker.context import JobContext
from speechmill_worker.transcription.pool import RecognizerPool
from speechmill_worker.transcription.readers import text_language
from speechmill_worker.transcription.readers.asking import Ask, Reader
from speechmill_worker.transcription.readers.routing import read_window


class LoadedRecognizer(LoadedModel):
    def __init__(self, models: Recognizers, pool: RecognizerPool, first: str) -> None:
        """Waits until the model `first` is loaded."""
        loading = pool.load(first, models.files)
        if models.auto:
            threading.Thread(target=text_language.identifier, daemon=True).start()
        self.detector, self.windows_of = pool.detector, pool.windows_of
        queue, self.device, self.precision = loading.result()
        super().__init__(queue)
        self.capabilities = models.capabilities
        self._models, self._pool = models, pool

    def read(self, window: Window, options: Options) -> Reader:
        models = self._models
        return read_window(window, options, models.auto or models.name, self.capabilities)

    def submit(self, job: JobContext, ask: Ask) -> Future[RecognitionResult]:
        loaded = self._pool.wait_for(job, ask.model, self._models.files)
        return loaded.queue.submit(ask.request, job.claim.priority)
