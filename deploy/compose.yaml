# Leadrope in front of Ollama, with Prometheus and Grafana. See docs/deploy.md.
name: leadrope

services:
  ollama:
    image: ollama/ollama:0.24.0
    restart: unless-stopped
    volumes:
      - models:/root/.ollama

  leadrope:
    build: ..
    image: leadrope:0.3.0
    pull_policy: build
    restart: unless-stopped
    depends_on: [ollama]
    environment:
      LEADROPE_UPSTREAM: ${LEADROPE_UPSTREAM:-http://ollama:11434}
      # Inside a container Leadrope is not on loopback, so its dashboard needs a token.
      LEADROPE_ADMIN_TOKEN: ${LEADROPE_ADMIN_TOKEN:?set it to a secret, for Leadrope's dashboard}
    ports:
      - 127.0.0.1:8484:8484
    volumes:
      - state:/var/lib/leadrope
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 1g
    stop_grace_period: 5m # for streams in flight

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - metrics:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    depends_on: [prometheus]
    environment:
      # View only, and no account, so there is no default password to forget.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/leadrope.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/leadrope.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/leadrope.yml:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  models:
  state:
  metrics:
