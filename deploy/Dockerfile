# From the repository's root: docker build -f deploy/Dockerfile .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
COPY LICENSE README.md constraints.txt pyproject.toml /src/
COPY driftd /src/driftd
RUN python -m venv --without-pip /opt/driftd
RUN python -m pip --python /opt/driftd/bin/python install --no-compile --constraint /src/constraints.txt /src
# Without bytecode, every start spends seconds compiling Google's client, and a read-only root cannot cache it.
# Unchecked hashes stay valid when a builder rewrites file times.
RUN /opt/driftd/bin/python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/driftd/lib
RUN mkdir /ledger

FROM ${BASE}
COPY --from=build /opt/driftd /opt/driftd
# A new Docker volume takes its owner from the folder that it covers.
COPY --from=build --chown=65532:65532 /ledger /var/lib/driftd
ENV PATH=/opt/driftd/bin:$PATH
# Numeric, or Kubernetes cannot tell that it is not root.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["driftd"]
CMD ["--help"]
