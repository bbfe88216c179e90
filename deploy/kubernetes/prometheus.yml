# Scrapes the DaemonSet. Prometheus needs the right to list and watch the pods of its namespace.
# Paths are relative to this file.
scrape_configs:
  - job_name: ringside-nodes
    scheme: https
    authorization:
      credentials_file: ringside/token
    tls_config:
      ca_file: ringside/tls.crt
      server_name: ringside
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [ringside]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
