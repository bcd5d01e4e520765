# One image for each part:  docker build --build-arg PART=memory -t afterword-memory .
# Each holds all of our code, but only the dependency group named PART in pyproject.toml.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
ARG PART
ENV UV_PROJECT_ENVIRONMENT=/opt/afterword UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv==0.14.1
COPY pyproject.toml uv.lock README.md ./
RUN /opt/uv/bin/uv sync --frozen --only-group "${PART:?give --build-arg PART=...}"
COPY protos/gen protos/gen
COPY libs libs
COPY cli cli
COPY gateway gateway
COPY services services
RUN /opt/uv/bin/uv pip install --python /opt/afterword --no-deps . && mkdir /opt/models
# The parts whose group can run the models get them, so that a pod downloads nothing.
RUN if /opt/uv/bin/uv pip show --quiet --python /opt/afterword onnxruntime; then \
      AFTERWORD_MODELS=/opt/models /opt/afterword/bin/afterword models download && chmod -R a+rX /opt/models; \
    fi

FROM ${BASE}
COPY --from=build /opt/models /opt/models
COPY --from=build /opt/afterword /opt/afterword
ENV PATH=/opt/afterword/bin:$PATH HOME=/tmp AFTERWORD_HOST=0.0.0.0 AFTERWORD_MODELS=/opt/models HF_HUB_OFFLINE=1
USER 10001:10001
ENTRYPOINT ["afterword"]
