# alerts_test.yml has a case for each alert: promtool test rules alerts_test.yml
groups:
  - name: rackgauge
    rules:
      - alert: AgentDown
        expr: up{job="rackgauge"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: SourceBroken
        expr: rackgauge_source_state{state=~"failed|stale"}
        for: 5m
        annotations:
          summary: "{{ $labels.source }} is {{ $labels.state }} on {{ $labels.instance }}; the agent's log says why"
      - alert: NodeFailsCheck
        expr: rackgauge_check_finding{severity="error"} == 1
        annotations:
          summary: "{{ $labels.code }} at {{ $labels.subject }} on {{ $labels.instance }}; 'rackgauge check' gives the remedy"
      - alert: NodeCheckInconclusive
        expr: rackgauge_check_outcome{outcome="inconclusive"} == 1
        for: 15m
        annotations:
          summary: "{{ $labels.instance }} cannot be fully checked; 'rackgauge check' says what is unread or in doubt"
      - alert: RdmaLinkFlaps
        expr: increase(node_infiniband_link_downed_total[1h]) > 0
        annotations:
          summary: "{{ $labels.device }} port {{ $labels.port }} on {{ $labels.instance }} went down"
      - alert: RdmaSymbolErrors
        expr: increase(node_infiniband_symbol_error_total[1h]) > 120
        annotations:
          summary: "check the cable of {{ $labels.device }} port {{ $labels.port }} on {{ $labels.instance }}"
      - alert: TcpRetransmits
        expr: >
          rate(node_netstat_Tcp_RetransSegs[5m]) / rate(node_netstat_Tcp_OutSegs[5m]) > 0.01
          and rate(node_netstat_Tcp_OutSegs[5m]) > 100
        for: 10m
        annotations:
          summary: "{{ $labels.instance }} sends over 1% of its segments again"
      - alert: GpuLost
        expr: rackgauge_nvidia_up == 0
        for: 1m
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is lost or needs a reset; the agent's log says which"
      # These series begin at their first event, so a new one must fire as a rise does.
      - alert: GpuXid
        expr: >
          increase(rackgauge_nvidia_xid_total{cause="gpu"}[2h]) > 0
          or (rackgauge_nvidia_xid_total{cause="gpu"} unless rackgauge_nvidia_xid_total offset 2h)
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} logged Xid {{ $labels.xid }}"
      - alert: NvSwitchSxid
        expr: >
          increase(rackgauge_nvidia_sxid_total{severity="fatal"}[2h]) > 0
          or (rackgauge_nvidia_sxid_total{severity="fatal"} unless rackgauge_nvidia_sxid_total offset 2h)
        annotations:
          summary: "NVSwitch {{ $labels.pci }} on {{ $labels.instance }} logged the fatal SXid {{ $labels.sxid }}"
      - alert: GpuMemoryErrors
        expr: increase(rackgauge_nvidia_ecc_errors_total{type="uncorrected"}[1h]) > 0
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} had an uncorrected memory error"
      - alert: GpuHeldBack
        expr: rackgauge_nvidia_throttled{reason!="power_cap"} == 1
        for: 5m
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is slowed by {{ $labels.reason }}"
      - alert: GpuMemoryAwaitsReset
        expr: rackgauge_nvidia_row_remap_pending == 1 or rackgauge_nvidia_page_retirement_pending == 1
        annotations:
          summary: "reset GPU {{ $labels.pci }} on {{ $labels.instance }}, so that it repairs its memory"
      - alert: GpuRowRemapFailed
        expr: rackgauge_nvidia_row_remap_failed == 1
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} cannot repair its memory; replace it"
      # Links that were never up have no bridge, and MIG turns links off.
      - alert: NvLinkDown
        expr: >
          count without (link) (rackgauge_nvidia_nvlink_up == 0 and max_over_time(rackgauge_nvidia_nvlink_up[1d]) == 1)
          unless rackgauge_nvidia_mig_enabled == 1
        for: 2m
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} has lost {{ $value }} of its NVLinks"
      - alert: NvLinkErrors
        expr: sum without (type) (increase(rackgauge_nvidia_nvlink_errors_total[1h])) > 0
        annotations:
          summary: "NVLink {{ $labels.link }} of GPU {{ $labels.pci }} on {{ $labels.instance }} has errors"
      - alert: NvLinkFabricUnhealthy
        expr: rackgauge_nvidia_fabric_healthy == 0 unless rackgauge_nvidia_mig_enabled == 1
        for: 5m
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} is not sound in the fabric; see the fabric manager's log"
      - alert: GpuOftenHeldBack
        expr: rate(rackgauge_nvidia_throttled_seconds_total{reason!="power_cap"}[15m]) > 0.01
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} is slowed by {{ $labels.reason }} over 1% of the time"
      - alert: GpuPcieLinkNarrow
        expr: rackgauge_nvidia_pcie_lanes < rackgauge_nvidia_pcie_max_lanes
        for: 5m
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} has only {{ $value }} PCIe lanes"
  - name: rackgauge-amd
    rules:
      # The counts start when the driver loads. increase() would miss errors from before the agent's first sample.
      - alert: AmdGpuUncorrectedErrors
        expr: rackgauge_amdgpu_ras_errors_total{type="uncorrected"} > 0
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} had an uncorrected error in {{ $labels.block }}"
      - alert: AmdGpuBadPagesInUse
        expr: rackgauge_amdgpu_bad_pages{state!="retired"} > 0
        for: 5m
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} has bad pages that are not retired; reboot the node"
      # Cards without a bridge have no link up, and are left alone.
      - alert: AmdGpuXgmiLinkDown
        expr: rackgauge_amdgpu_xgmi_link_up == 0 and on (instance) max_over_time(rackgauge_amdgpu_xgmi_link_up[1d]) == 1
        for: 1m
        annotations:
          summary: "XGMI link {{ $labels.link }} of GPU {{ $labels.pci }} on {{ $labels.instance }} is down"
      - alert: AmdGpuHeldBack
        expr: >
          rate(rackgauge_amdgpu_throttled_ticks_total{reason!="power"}[5m])
            / ignoring (reason) group_left rate(rackgauge_amdgpu_ticks_total[5m]) > 0.1
          or avg_over_time(rackgauge_amdgpu_throttled{reason!="power"}[5m]) > 0.1
        for: 5m
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} is slowed by {{ $labels.reason }}"
      # A Gen5 x16 link that is within PCIe's error rate has up to 31 a minute.
      - alert: AmdGpuPcieReplays
        expr: rate(rackgauge_amdgpu_pcie_errors_total{type="replays"}[10m]) * 60 > 31
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} sends many packets again over PCIe; reseat it"
