# promtool test rules alerts_test.yml
# Each alert has a case, which shows a time when it fires and one when it is quiet. Samples are a minute apart, and
# "0x9" is ten zeros.
rule_files:
  - alerts.yml

tests:
  - name: an agent that misses one scrape is not down
    interval: 1m
    input_series:
      - {series: 'up{job="rackgauge",instance="n1"}', values: 1 0 1 1 0x9}
      - {series: 'up{job="other",instance="n1"}', values: 0x13}
    alert_rule_test:
      - {alertname: AgentDown, eval_time: 3m}
      - alertname: AgentDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: rackgauge, instance: n1}
            exp_annotations: {summary: n1 does not answer}

  - name: a source that is absent is not broken
    interval: 1m
    input_series:
      - {series: 'rackgauge_source_state{instance="n1",source="rdma",state="stale"}', values: 1x9}
      - {series: 'rackgauge_source_state{instance="n1",source="nvidia",state="absent"}', values: 1x9}
      - {series: 'rackgauge_source_state{instance="n1",source="cpu",state="ok"}', values: 1x9}
    alert_rule_test:
      - {alertname: SourceBroken, eval_time: 4m}
      - alertname: SourceBroken
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: n1, source: rdma, state: stale}
            exp_annotations: {summary: "rdma is stale on n1; the agent's log says why"}

  - name: an error fires from its first sample until it is gone, and a warning never does
    interval: 1m
    input_series:
      - series: 'rackgauge_check_finding{instance="n1",code="pcie-link",severity="error",subject="0000:19:00.0"}'
        values: _ _ _ 1 1 stale
      - {series: 'rackgauge_check_finding{instance="n1",code="flapping",severity="warning",subject="mlx5_1"}', values: 1x9}
      - {series: 'rackgauge_check_finding{instance="n1",code="port-down",severity="note",subject="mlx5_3"}', values: 1x9}
    alert_rule_test:
      - {alertname: NodeFailsCheck, eval_time: 2m}
      - alertname: NodeFailsCheck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: n1, code: pcie-link, severity: error, subject: "0000:19:00.0"}
            exp_annotations: {summary: "pcie-link at 0000:19:00.0 on n1; 'rackgauge check' gives the remedy"}
      - {alertname: NodeFailsCheck, eval_time: 5m}

  - name: an inconclusive outcome fires only if it lasts
    interval: 1m
    input_series:
      - {series: 'rackgauge_check_outcome{instance="n1",outcome="inconclusive"}', values: 1x20}
      - {series: 'rackgauge_check_outcome{instance="n2",outcome="inconclusive"}', values: 1x9 0x10}
      - {series: 'rackgauge_check_outcome{instance="n3",outcome="pass"}', values: 1x20}
    alert_rule_test:
      - {alertname: NodeCheckInconclusive, eval_time: 14m}
      - alertname: NodeCheckInconclusive
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: n1, outcome: inconclusive}
            exp_annotations: {summary: "n1 cannot be fully checked; 'rackgauge check' says what is unread or in doubt"}

  - name: a link that went down long ago is not flapping
    interval: 1m
    input_series:
      - {series: 'node_infiniband_link_downed_total{instance="n1",device="mlx5_0",port="1"}', values: 7x9 8x70}
    alert_rule_test:
      - {alertname: RdmaLinkFlaps, eval_time: 9m}
      - alertname: RdmaLinkFlaps
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: n1, device: mlx5_0, port: "1"}
            exp_annotations: {summary: mlx5_0 port 1 on n1 went down}
      - {alertname: RdmaLinkFlaps, eval_time: 75m}

  - name: 180 symbol errors an hour are too many, and 60 are not
    interval: 1m
    input_series:
      - {series: 'node_infiniband_symbol_error_total{instance="n1",device="mlx5_0",port="1"}', values: 500+3x60}
      - {series: 'node_infiniband_symbol_error_total{instance="n1",device="mlx5_1",port="1"}', values: 500+1x60}
    alert_rule_test:
      - {alertname: RdmaSymbolErrors, eval_time: 30m}
      - alertname: RdmaSymbolErrors
        eval_time: 60m
        exp_alerts:
          - exp_labels: {instance: n1, device: mlx5_0, port: "1"}
            exp_annotations: {summary: check the cable of mlx5_0 port 1 on n1}

  - name: retransmits matter above 1%, on a host that is not idle
    interval: 1m
    input_series:
      - {series: 'node_netstat_Tcp_OutSegs{instance="lossy"}', values: 0+60000x20}
      - {series: 'node_netstat_Tcp_RetransSegs{instance="lossy"}', values: 0+1200x20}
      - {series: 'node_netstat_Tcp_OutSegs{instance="sound"}', values: 0+60000x20}
      - {series: 'node_netstat_Tcp_RetransSegs{instance="sound"}', values: 0+300x20}
      - {series: 'node_netstat_Tcp_OutSegs{instance="idle"}', values: 0+60x20}
      - {series: 'node_netstat_Tcp_RetransSegs{instance="idle"}', values: 0+30x20}
    alert_rule_test:
      - {alertname: TcpRetransmits, eval_time: 9m}
      - alertname: TcpRetransmits
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: lossy}
            exp_annotations: {summary: lossy sends over 1% of its segments again}

  - name: one GPU of two is lost
    interval: 1m
    input_series:
      - {series: 'rackgauge_nvidia_up{instance="n1",gpu="0"}', values: 1x9}
      - {series: 'rackgauge_nvidia_up{instance="n1",gpu="1"}', values: 1x4 0x4}
    alert_rule_test:
      - {alertname: GpuLost, eval_time: 4m}
      - alertname: GpuLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: n1, gpu: "1"}
            exp_annotations: {summary: "GPU 1 on n1 is lost or needs a reset; the agent's log says which"}

  - name: the very first Xid fires, as does a later one, and an application's does not
    interval: 1m
    input_series:
      - series: 'rackgauge_nvidia_xid_total{instance="n1",pci="0000:9b:00.0",xid="79",cause="gpu"}'
        values: _x5 1x200 2x9
      - series: 'rackgauge_nvidia_xid_total{instance="n1",pci="0000:9b:00.0",xid="13",cause="application"}'
        values: 1+1x220
    alert_rule_test:
      - {alertname: GpuXid, eval_time: 4m}
      - alertname: GpuXid
        eval_time: 5m
        exp_alerts: &xid
          - exp_labels: {instance: n1, pci: "0000:9b:00.0", xid: "79", cause: gpu}
            exp_annotations: {summary: "GPU 0000:9b:00.0 on n1 logged Xid 79"}
      - {alertname: GpuXid, eval_time: 130m}
      - {alertname: GpuXid, eval_time: 206m, exp_alerts: *xid}

  - name: only a fatal SXid fires
    interval: 1m
    input_series:
      - series: 'rackgauge_nvidia_sxid_total{instance="n1",pci="0000:05:00.0",sxid="20034",severity="fatal"}'
        values: _x5 1x4
      - series: 'rackgauge_nvidia_sxid_total{instance="n1",pci="0000:05:00.0",sxid="12028",severity="non-fatal"}'
        values: 1+1x9
    alert_rule_test:
      - {alertname: NvSwitchSxid, eval_time: 4m}
      - alertname: NvSwitchSxid
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: n1, pci: "0000:05:00.0", sxid: "20034", severity: fatal}
            exp_annotations: {summary: "NVSwitch 0000:05:00.0 on n1 logged the fatal SXid 20034"}

  - name: corrected memory errors are no fault
    interval: 1m
    input_series:
      - {series: 'rackgauge_nvidia_ecc_errors_total{instance="n1",gpu="0",type="corrected"}', values: 0+5x9}
      - {series: 'rackgauge_nvidia_ecc_errors_total{instance="n1",gpu="0",type="uncorrected"}', values: 0x4 1x4}
    alert_rule_test:
      - {alertname: GpuMemoryErrors, eval_time: 4m}
      - alertname: GpuMemoryErrors
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: n1, gpu: "0", type: uncorrected}
            exp_annotations: {summary: GPU 0 on n1 had an uncorrected memory error}

  - name: a GPU at its power cap is not held back
    interval: 1m
    input_series:
      - {series: 'rackgauge_nvidia_throttled{instance="n1",gpu="0",reason="power_cap"}', values: 1x9}
      - {series: 'rackgauge_nvidia_throttled{instance="n1",gpu="0",reason="hardware_thermal"}', values: 0 1x8}
    alert_rule_test:
      - {alertname: GpuHeldBack, eval_time: 5m}
      - alertname: GpuHeldBack
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: n1, gpu: "0", reason: hardware_thermal}
            exp_annotations: {summary: GPU 0 on n1 is slowed by hardware_thermal}

  - name: a row that waits for a reset, and then cannot be remapped
    interval: 1m
    input_series:
      - series: 'rackgauge_nvidia_row_remap_pending{instance="n1",gpu="0",pci="0000:19:00.0"}'
        values: 0 0 1 1 0x3
      - series: 'rackgauge_nvidia_row_remap_failed{instance="n1",gpu="0",pci="0000:19:00.0"}'
        values: 0x3 1x3
      - series: 'rackgauge_nvidia_page_retirement_pending{instance="n1",gpu="1",pci="0000:29:00.0"}'
        values: 0x7
    alert_rule_test:
      - {alertname: GpuMemoryAwaitsReset, eval_time: 1m}
      - alertname: GpuMemoryAwaitsReset
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: n1, gpu: "0", pci: "0000:19:00.0"}
            exp_annotations: {summary: "reset GPU 0000:19:00.0 on n1, so that it repairs its memory"}
      - {alertname: GpuRowRemapFailed, eval_time: 3m}
      - alertname: GpuRowRemapFailed
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: n1, gpu: "0", pci: "0000:19:00.0"}
            exp_annotations: {summary: "GPU 0000:19:00.0 on n1 cannot repair its memory; replace it"}

  - name: an NVLink that was never up, or that MIG turned off, is not down
    interval: 1m
    input_series:
      - series: 'rackgauge_nvidia_nvlink_up{instance="n1",gpu="0",pci="0000:19:00.0",link="0"}'
        values: 1 1 0x7
      - series: 'rackgauge_nvidia_nvlink_up{instance="n1",gpu="0",pci="0000:19:00.0",link="1"}'
        values: 0x9
      - series: 'rackgauge_nvidia_nvlink_up{instance="n1",gpu="1",pci="0000:29:00.0",link="0"}'
        values: 1 1 0x7
      - series: 'rackgauge_nvidia_mig_enabled{instance="n1",gpu="1",pci="0000:29:00.0"}'
        values: 0 0 1x7
    alert_rule_test:
      - {alertname: NvLinkDown, eval_time: 3m}
      - alertname: NvLinkDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: n1, gpu: "0", pci: "0000:19:00.0"}
            exp_annotations: {summary: "GPU 0000:19:00.0 on n1 has lost 1 of its NVLinks"}

  - name: old errors of an NVLink are quiet
    interval: 1m
    input_series:
      - series: 'rackgauge_nvidia_nvlink_errors_total{instance="n1",gpu="0",pci="0000:19:00.0",link="3",type="crc_data"}'
        values: 7x4 8x4
      - series: 'rackgauge_nvidia_nvlink_errors_total{instance="n1",gpu="0",pci="0000:19:00.0",link="4",type="replay"}'
        values: 2x9
    alert_rule_test:
      - {alertname: NvLinkErrors, eval_time: 4m}
      - alertname: NvLinkErrors
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: n1, gpu: "0", pci: "0000:19:00.0", link: "3"}
            exp_annotations: {summary: "NVLink 3 of GPU 0000:19:00.0 on n1 has errors"}

  - name: a GPU may take a while to register with the fabric manager
    interval: 1m
    input_series:
      - series: 'rackgauge_nvidia_fabric_healthy{instance="n1",gpu="0",pci="0000:19:00.0"}'
        values: 0x9
      - series: 'rackgauge_nvidia_fabric_healthy{instance="n1",gpu="1",pci="0000:29:00.0"}'
        values: 0 0 1x7
    alert_rule_test:
      - {alertname: NvLinkFabricUnhealthy, eval_time: 4m}
      - alertname: NvLinkFabricUnhealthy
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: n1, gpu: "0", pci: "0000:19:00.0"}
            exp_annotations: {summary: "GPU 0000:19:00.0 on n1 is not sound in the fabric; see the fabric manager's log"}

  - name: three seconds of heat in each minute fire, and the power cap never does
    interval: 1m
    input_series:
      - series: 'rackgauge_nvidia_throttled_seconds_total{instance="n1",gpu="0",pci="0000:19:00.0",reason="software_thermal"}'
        values: 0x19 3+3x19
      - series: 'rackgauge_nvidia_throttled_seconds_total{instance="n1",gpu="0",pci="0000:19:00.0",reason="power_cap"}'
        values: 0+60x39
    alert_rule_test:
      - {alertname: GpuOftenHeldBack, eval_time: 19m}
      - alertname: GpuOftenHeldBack
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: n1, gpu: "0", pci: "0000:19:00.0", reason: software_thermal}
            exp_annotations: {summary: "GPU 0000:19:00.0 on n1 is slowed by software_thermal over 1% of the time"}

  - name: a PCIe link that falls to half of its width
    interval: 1m
    input_series:
      - series: 'rackgauge_nvidia_pcie_lanes{instance="n1",gpu="0",pci="0000:19:00.0"}'
        values: 16 16 8x7
      - series: 'rackgauge_nvidia_pcie_max_lanes{instance="n1",gpu="0",pci="0000:19:00.0"}'
        values: 16x9
    alert_rule_test:
      - {alertname: GpuPcieLinkNarrow, eval_time: 6m}
      - alertname: GpuPcieLinkNarrow
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: n1, gpu: "0", pci: "0000:19:00.0"}
            exp_annotations: {summary: "GPU 0000:19:00.0 on n1 has only 8 PCIe lanes"}

  - name: an AMD GPU's uncorrected error fires even if it is in the first sample
    interval: 1m
    input_series:
      - {series: 'rackgauge_amdgpu_ras_errors_total{instance="n1",pci="a",block="umc",type="corrected"}', values: 0+9x9}
      - {series: 'rackgauge_amdgpu_ras_errors_total{instance="n1",pci="a",block="umc",type="uncorrected"}', values: 0x9}
      - {series: 'rackgauge_amdgpu_ras_errors_total{instance="n1",pci="b",block="gfx",type="uncorrected"}', values: _ _ 1x7}
    alert_rule_test:
      - {alertname: AmdGpuUncorrectedErrors, eval_time: 1m}
      - alertname: AmdGpuUncorrectedErrors
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: n1, pci: b, block: gfx, type: uncorrected}
            exp_annotations: {summary: GPU b on n1 had an uncorrected error in gfx}

  - name: bad pages that are soon retired are no fault
    interval: 1m
    input_series:
      - {series: 'rackgauge_amdgpu_bad_pages{instance="n1",pci="a",state="retired"}', values: 8x9}
      - {series: 'rackgauge_amdgpu_bad_pages{instance="n1",pci="a",state="pending"}', values: 8 8 0x7}
      - {series: 'rackgauge_amdgpu_bad_pages{instance="n1",pci="b",state="failed"}', values: 1x9}
    alert_rule_test:
      - {alertname: AmdGpuBadPagesInUse, eval_time: 1m}
      - alertname: AmdGpuBadPagesInUse
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: n1, pci: b, state: failed}
            exp_annotations: {summary: GPU b on n1 has bad pages that are not retired; reboot the node}

  - name: an XGMI link goes down on one node, and another never had any
    interval: 1m
    input_series:
      - {series: 'rackgauge_amdgpu_xgmi_link_up{instance="n1",pci="a",link="1"}', values: 1x4 0x4}
      - {series: 'rackgauge_amdgpu_xgmi_link_up{instance="unbridged",pci="a",link="1"}', values: 0x9}
    alert_rule_test:
      - {alertname: AmdGpuXgmiLinkDown, eval_time: 4m}
      - alertname: AmdGpuXgmiLinkDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: n1, pci: a, link: "1"}
            exp_annotations: {summary: XGMI link 1 of GPU a on n1 is down}

  - name: an AMD GPU is held back by a fifth of its time in heat, and not by its power limit
    interval: 1m
    input_series:
      - {series: 'rackgauge_amdgpu_ticks_total{instance="n1",pci="a"}', values: 0+60000x15}
      - {series: 'rackgauge_amdgpu_throttled_ticks_total{instance="n1",pci="a",reason="power"}', values: 0+60000x15}
      - {series: 'rackgauge_amdgpu_throttled_ticks_total{instance="n1",pci="a",reason="prochot"}', values: 0+600x15}
      - {series: 'rackgauge_amdgpu_throttled_ticks_total{instance="n1",pci="a",reason="vr_thermal"}', values: 0+12000x15}
      - {series: 'rackgauge_amdgpu_throttled{instance="n2",pci="b",reason="power"}', values: 1x15}
      - {series: 'rackgauge_amdgpu_throttled{instance="n2",pci="b",reason="memory_thermal"}', values: 1x15}
    alert_rule_test:
      - {alertname: AmdGpuHeldBack, eval_time: 4m}
      - alertname: AmdGpuHeldBack
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: n1, pci: a, reason: vr_thermal}
            exp_annotations: {summary: GPU a on n1 is slowed by vr_thermal}
          - exp_labels: {instance: n2, pci: b, reason: memory_thermal}
            exp_annotations: {summary: GPU b on n2 is slowed by memory_thermal}

  - name: 60 PCIe replays a minute are too many, and 20 are not
    interval: 1m
    input_series:
      - {series: 'rackgauge_amdgpu_pcie_errors_total{instance="n1",pci="a",type="replays"}', values: 9000+20x9 9200+60x10}
    alert_rule_test:
      - {alertname: AmdGpuPcieReplays, eval_time: 10m}
      - alertname: AmdGpuPcieReplays
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: n1, pci: a, type: replays}
            exp_annotations: {summary: GPU a on n1 sends many packets again over PCIe; reseat it}
