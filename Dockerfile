FROM python:3.11-slim AS build
# Add mcp for a supervisor that verifies with MCP tools: --build-arg EXTRAS=valkey,aws,otel,mcp
ARG EXTRAS=valkey,aws,otel
WORKDIR /src
COPY . .
RUN python -m venv --without-pip /opt/leadrope \
    && python -m pip --python /opt/leadrope/bin/python install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.11-slim
COPY --from=build /opt/leadrope /opt/leadrope
RUN install -d -m 0700 -o 10001 -g 10001 /var/lib/leadrope
ENV PATH=/opt/leadrope/bin:${PATH} \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONUNBUFFERED=1 \
    LEADROPE_HOST=0.0.0.0 \
    LEADROPE_PORT=8484 \
    LEADROPE_STATE=/var/lib/leadrope/state \
    LEADROPE_LOG_FORMAT=json
# A number, because Kubernetes cannot tell from a name that the user is not root.
USER 10001:10001
# The only place that is written, so the root file system can be read-only.
VOLUME /var/lib/leadrope
EXPOSE 8484
HEALTHCHECK --interval=15s --timeout=3s --start-period=10s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', os.environ['LEADROPE_PORT']); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["leadrope"]
CMD ["serve"]
