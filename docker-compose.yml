# A local backend for spanchain: `docker compose up -d`, then run your app.
#   Jaeger   http://localhost:16686
#   Grafana  http://localhost:3000  (set GRAFANA_PORT to move it)
# Nothing here asks for a password, so every port is published on 127.0.0.1 only.
name: spanchain

x-healthcheck: &healthcheck
  interval: 5s
  timeout: 3s
  retries: 24

services:
  # Its image has no shell and no wget to run a health check with.
  collector:
    image: otel/opentelemetry-collector:0.159.0
    volumes:
      - ./stack/collector.yaml:/etc/otelcol/config.yaml:ro
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    depends_on:
      jaeger:
        condition: service_healthy
      prometheus:
        condition: service_healthy

  # Stay on 2.20: 2.21 removed the search API that Grafana's data source calls.
  jaeger:
    image: jaegertracing/jaeger:2.20.0
    ports:
      - 127.0.0.1:16686:16686
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:13133/status"]

  prometheus:
    image: prom/prometheus:v3.14.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.enable-otlp-receiver
      # Starts each series at 0, so that rate() in your own queries sees a process's first export.
      - --enable-feature=created-timestamp-zero-ingestion
    volumes:
      - ./stack/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./stack/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - metrics:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:13.2.4
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Admin
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
      # The Jaeger data source is a plugin, which would otherwise update itself past the pinned Jaeger.
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    depends_on:
      jaeger:
        condition: service_healthy
      prometheus:
        condition: service_healthy

volumes:
  metrics:
