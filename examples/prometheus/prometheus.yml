global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: rackgauge
    static_configs:
      - targets: ["localhost:18610"]
