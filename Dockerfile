# belay with a client, whose commands run under the checker:
#
#   docker build -t belay .                  # or with --build-arg CLIENT=vllm
#   docker run -v "$PWD:/src" belay python train.py
FROM debian:12
ARG CLIENT=pytorch

RUN apt-get update -qq \
  && apt-get install -qq -y --no-install-recommends \
    ca-certificates cmake g++ libdw1 make ninja-build python3-venv \
  && rm -rf /var/lib/apt/lists/*

COPY . /tmp/belay
RUN python3 -m venv /opt/belay \
  && /opt/belay/bin/pip install --no-cache-dir /tmp/belay \
  && /opt/belay/bin/belay setup "$CLIENT" /opt/npu \
  && rm -rf /tmp/belay /root/.cache

ENV PATH=/opt/npu/bin:$PATH
WORKDIR /src
ENTRYPOINT ["belay", "run", "--check", "--"]
CMD ["belay", "doctor"]
