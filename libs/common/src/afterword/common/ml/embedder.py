"""Local sentence embeddings: a quantised MiniLM on ONNX Runtime."""

import asyncio
import logging
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from afterword.common.background.progress import record_progress
from afterword.common.background.scheduling import lower_thread_priority
from afterword.common.ml.model_files import ModelManifest, find_model_directory

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MODEL_FILE = "onnx/model_quantized.onnx"
TOKENIZER_FILE = "tokenizer.json"
MODEL_MANIFEST = ModelManifest(
    revision="751bff37182d3f1213fa05d7196b954e230abad9",
    sha256_by_name={
        MODEL_FILE: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        TOKENIZER_FILE: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    },
)
DIMENSIONS = 384
MAX_TOKENS = 256
MAX_BATCH_CHARACTERS = 2000
LOAD_DELAY_SECONDS = 2
LOAD_TIMEOUT_SECONDS = 30
LOAD_POLL_SECONDS = 0.02
LOAD_RETRY_SECONDS = 300
log = logging.getLogger(__name__)


class _OnnxModel:
    def __init__(self, directory: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Bulk work must leave a core for requests.
        self._session = onnxruntime.InferenceSession(directory / MODEL_FILE, options, ["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(directory / TOKENIZER_FILE)
        tokenizer.truncation = Truncation(max_length=MAX_TOKENS)
        tokenizer.padding = None
        self._tokenizer = tokenizer.compile()

    def embed_batch(self, texts: Sequence[str]) -> list[bytes]:
        encoded = [self._tokenizer.encode(text[: MAX_TOKENS * 10]).ids for text in texts]
        ids = np.zeros((len(texts), max(map(len, encoded))), np.int64)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(encoded):
            ids[row, : len(tokens)] = tokens
            mask[row, : len(tokens)] = 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        pooled = np.einsum("btd,bt->bd", self._session.run(None, inputs)[0], mask.astype(np.float32))
        # Only direction matters, so each vector is scaled to fill a signed byte.
        scaled = np.rint(pooled * 127 / np.abs(pooled).max(axis=1, keepdims=True)).astype(np.int8)
        return [vector.tobytes() for vector in scaled]


class Embedder:
    name = "minilm-l6-v2.int8"
    """Stored beside vectors, since those of different models cannot be compared."""

    def __init__(self, models_directory: str) -> None:
        self._env = {"AFTERWORD_MODELS": models_directory}
        self._model: _OnnxModel | None = None
        self._is_requested = threading.Event()
        # A search must not wait behind an import, so single texts have a thread of their own.
        self._query_executor = ThreadPoolExecutor(1, "embedder")
        self._bulk_executor = ThreadPoolExecutor(1, "embedder-bulk", initializer=lower_thread_priority)
        self._start_loading()

    async def wait_for_model(self) -> bool:
        """Return whether the model is loaded, waiting until `LOAD_TIMEOUT_SECONDS` after its loading started."""
        self._is_requested.set()
        has_failed = self._model is None and not self._loader.is_alive()
        if has_failed and time.monotonic() > self._load_started_at + LOAD_RETRY_SECONDS:
            self._start_loading()
        deadline = self._load_started_at + LOAD_TIMEOUT_SECONDS
        while self._loader.is_alive() and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(LOAD_POLL_SECONDS)
        return self._model is not None

    async def embed(self, texts: Sequence[str]) -> list[bytes] | None:
        """A vector of 384 signed bytes for each text, or None while there is no model."""
        await self.wait_for_model()
        model = self._model
        if model is None:
            return None
        loop = asyncio.get_running_loop()
        executor = self._query_executor if len(texts) == 1 else self._bulk_executor
        vectors: dict[str, bytes] = {}
        for batch in _split_batches(texts):  # Submitted one at a time, so that callers interleave.
            vectors.update(zip(batch, await loop.run_in_executor(executor, model.embed_batch, batch), strict=True))
            record_progress()
        return [vectors[text] for text in texts]

    def _start_loading(self) -> None:
        self._load_started_at = time.monotonic()
        self._loader = threading.Thread(target=self._load_model, name="embedder-load", daemon=True)
        self._loader.start()

    def _load_model(self) -> None:
        self._is_requested.wait(LOAD_DELAY_SECONDS)  # Loading would slow the rest of start-up.
        if directory := find_model_directory(self._env, REPOSITORY, MODEL_MANIFEST):
            self._model = _OnnxModel(directory)
        else:
            log.warning("no embedding model, so search is by keyword only; run `afterword models download`")


def _split_batches(texts: Sequence[str]) -> list[list[str]]:
    """Distinct texts, grouped by length to minimize padding."""
    batches: list[list[str]] = []
    for text in sorted(set(texts), key=lambda text: (len(text), text)):
        if not batches or (len(batches[-1]) + 1) * max(len(text), 20) > MAX_BATCH_CHARACTERS:
            batches.append([])
        batches[-1].append(text)
    return batches


_get_cached_embedder = cache(Embedder)


def get_embedder(env: Mapping[str, str]) -> Embedder:
    """The process's one embedder, which loads in the background."""
    return _get_cached_embedder(env.get("AFTERWORD_MODELS", ""))
