ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# Extras to serve with, separated by spaces or commas. Every image has `cloud`.
ARG EXTRAS=""
COPY requirements/build.txt requirements/serve*.txt ./
RUN python -m venv /tools \
 && python -m venv --without-pip /opt/logitserve \
 && /tools/bin/pip install --require-hashes -r build.txt \
 && /tools/bin/pip --python /opt/logitserve install --require-hashes -r serve.txt \
 && for extra in $(echo "$EXTRAS" | tr , ' '); do \
      [ "$extra" = cloud ] \
      || /tools/bin/pip --python /opt/logitserve install --require-hashes -r "serve-$extra.txt" \
      || exit; \
    done
COPY pyproject.toml README.md ./
COPY service service
# Without its dependencies, so that the training libraries stay out.
RUN /tools/bin/hatchling build --target wheel \
 && /tools/bin/pip --python /opt/logitserve install --no-deps dist/*.whl

FROM ${BASE_IMAGE}
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin logitserve
COPY --from=build /opt/logitserve /opt/logitserve
COPY --chown=10001:10001 model_store/iris /model_store/iris
ENV PATH=/opt/logitserve/bin:$PATH LOGITSERVE_HOST=0.0.0.0 LOGITSERVE_STORE=/model_store
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s CMD ["python", "-c", "\
import http.client; \
from logitserve.serving.platforms import default_port; \
server = http.client.HTTPConnection('127.0.0.1', default_port(), timeout=4); \
server.request('GET', '/health'); \
raise SystemExit(server.getresponse().status != 200)"]
ENTRYPOINT ["logitserve"]
CMD ["serve"]
