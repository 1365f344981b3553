apiVersion: 1
providers:
  - name: Leadrope
    type: file
    options:
      path: /etc/grafana/dashboards
