ARG HFR_PYTHON_IMAGE=python:3.11-slim-bookworm

FROM $HFR_PYTHON_IMAGE AS build
WORKDIR /source
# The libraries come first, so that a change to HFR alone is built in seconds.
COPY pyproject.toml constraints.txt ./
RUN python -m venv /opt/hfr \
    && python -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
print(*p["dependencies"], *p["optional-dependencies"]["notify"], sep="\n")' >requirements.txt \
    && /opt/hfr/bin/pip install --no-cache-dir --constraint constraints.txt --requirement requirements.txt
COPY . .
# COPY keeps the modes of the checkout, which a strict umask makes unreadable for the image's user.
RUN /opt/hfr/bin/pip install --no-cache-dir --no-deps . && cp -R workers /opt/hfr/ \
    && chmod -R a+rX /opt/hfr/workers /opt/hfr/lib/python3*/site-packages/hfr_celery*

FROM $HFR_PYTHON_IMAGE
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home hfr \
    && install --directory --owner hfr --group hfr /config /exports /state
COPY --from=build /opt/hfr /opt/hfr
ENV PATH=/opt/hfr/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /config
CMD ["hfr", "--help"]
