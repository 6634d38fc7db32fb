FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/hfr
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY hfr_celery hfr_celery
COPY workers/start workers/check /opt/hfr/workers/
# COPY keeps the modes of the checkout, which a strict umask makes unreadable for the image's user.
RUN /opt/hfr/bin/pip install --no-cache-dir --constraint constraints.txt '.[notify]' \
    && chmod -R a+rX /opt/hfr

FROM python:3.11-slim-bookworm
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home hfr \
    && install --directory --owner hfr --group hfr /config /exports /state
COPY --from=build /opt/hfr /opt/hfr
ENV PATH=/opt/hfr/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /config
CMD ["hfr", "--help"]
