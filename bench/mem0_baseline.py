# /// script
# requires-python = "==3.14.*"
# dependencies = [
#   "mem0ai[nlp]==2.2.1", "fastembed==0.10.1", "qdrant-client==1.21.0", "spacy==3.8.21", "onnxruntime==1.32.0",
#   "bm25s==0.3.19", "tokenizers>=1",
# ]
# ///
"""mem0 in its own virtual environment: local Qdrant, dense and BM25 scoring, no language model, MiniLM on ONNX.

Reads `{"texts": [...], "queries": [...]}` and prints its timings as JSON.
"""

import json
import os
import statistics
import sys
import tempfile
import time

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
USER_FILTER = {"user_id": "bench"}


class MiniLM:
    def __init__(self):
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"), options)
        tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        tokenizer.padding = None
        self._tokenizer = tokenizer.compile()

    def embed(self, text, memory_action=None):
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._session.run(None, inputs)[0][0].mean(axis=0)
        return (vector / np.linalg.norm(vector)).tolist()

    def embed_batch(self, texts, memory_action=None):
        return list(map(self.embed, texts))


def open_memory(directory):
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=directory)
    import spacy
    from bm25s.stopwords import STOPWORDS_EN_PLUS
    from fastembed import SparseTextEmbedding
    from mem0 import Memory

    assert spacy.util.is_package("en_core_web_sm"), "mem0 needs spaCy's en_core_web_sm on PYTHONPATH"
    unused_provider = {
        "provider": "openai",
        "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9/v1"},
    }
    store = {
        "provider": "qdrant",
        "config": {"path": f"{directory}/qdrant", "on_disk": True, "embedding_model_dims": 384},
    }
    memory = Memory.from_config(
        {
            "llm": unused_provider,
            "embedder": unused_provider,
            "vector_store": store,
            "history_db_path": f"{directory}/history.db",
        }
    )
    memory.embedding_model = MiniLM()
    memory.vector_store._bm25_encoder = memory.entity_store._bm25_encoder = SparseTextEmbedding(
        "Qdrant/bm25", specific_model_path=directory, cache_dir=directory, stopwords=set(STOPWORDS_EN_PLUS)
    )
    return memory


def measure_seconds(function, *arguments, **options):
    start_time = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start_time


with tempfile.TemporaryDirectory() as data_directory:
    workload = json.load(sys.stdin)
    mem0 = open_memory(data_directory)
    intake_seconds = sum(measure_seconds(mem0.add, text, infer=False, **USER_FILTER) for text in workload["texts"])
    search_seconds = [
        measure_seconds(mem0.search, query, filters=USER_FILTER, top_k=10) for query in workload["queries"]
    ]
    list_seconds = [measure_seconds(mem0.get_all, filters=USER_FILTER, top_k=100) for _ in range(9)]
    mem0.vector_store.client.close()
    medians = {"search": 1000 * statistics.median(search_seconds), "list": 1000 * statistics.median(list_seconds)}
    json.dump({"intake": len(workload["texts"]) / intake_seconds} | medians, sys.stdout)
