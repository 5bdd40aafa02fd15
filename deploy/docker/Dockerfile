# Two images. Build them from the root of the checkout:
#   docker build -f deploy/docker/Dockerfile --target coordinator -t smallpool-coordinator .
#   docker build -f deploy/docker/Dockerfile --target client -t smallpool-client .

FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/smallpool/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

FROM base AS build-coordinator
WORKDIR /src
COPY . .
RUN python -m venv /opt/smallpool && pip install -c requirements.lock .

FROM build-coordinator AS build-client
# PyPI's torch brings several GB of CUDA. Only torch itself comes from this index.
RUN pip install -c requirements.lock --no-deps --index-url https://download.pytorch.org/whl/cpu torch \
    && pip install -c requirements.lock '.[client,postgres]'

FROM base AS runtime
# A new volume takes the owner of the folder that it covers.
RUN groupadd --gid 10001 smallpool \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /state smallpool \
    && install -d -o 10001 -g 10001 -m 0700 /state /data
USER 10001:10001
VOLUME /state
ENTRYPOINT ["smallpool"]

FROM runtime AS client
COPY --from=build-client /opt/smallpool /opt/smallpool
CMD ["client", "run", "--home", "/state"]

FROM runtime AS coordinator
COPY --from=build-coordinator /opt/smallpool /opt/smallpool
EXPOSE 7443
CMD ["coordinator", "serve", "--home", "/state", "--listen", "0.0.0.0:7443"]
