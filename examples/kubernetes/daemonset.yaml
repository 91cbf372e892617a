# The agent on every Linux node, with /metrics on port 18610 of the node. Name your image below; docs/reference/jobs.md says how
# to build it.
apiVersion: v1
kind: Namespace
metadata:
  name: rackgauge
  labels:
    # The other levels forbid the host's namespaces and folders.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rackgauge-agent
  namespace: rackgauge
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rackgauge-agent
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rackgauge-agent
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "18610"
    spec:
      # For NVIDIA's GPUs, unless NVIDIA's runtime is the nodes' default. Nodes without it then refuse the pod.
      # runtimeClassName: nvidia
      nodeSelector:
        kubernetes.io/os: linux
      # GPU nodes are often tainted, and a node that is in trouble is the one to watch.
      tolerations:
        - operator: Exists
      # For the node's interfaces and sockets, and the processes on its GPUs.
      hostNetwork: true
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      # The agent never calls the API server.
      automountServiceAccountToken: false
      containers:
        - name: agent
          image: registry.example.com/rackgauge:0.2.0
          args:
            - agent
            - --listen=:18610
            - --procfs=/host/proc
            - --sysfs=/host/sys
            - --rootfs=/host
            - --pod-resources-socket=/var/lib/kubelet/pod-resources/kubelet.sock
            - --socket=/run/rackgauge/agent.sock
            - --no-kineto
            # Only a privileged container may read /dev/kmsg.
            - --without=xid
          env:
            # NVIDIA's runtime adds NVML and every GPU, and reserves none of them.
            - name: NVIDIA_VISIBLE_DEVICES
              value: all
            - name: NVIDIA_DRIVER_CAPABILITIES
              value: utility
          ports:
            - name: metrics
              containerPort: 18610
          readinessProbe:
            tcpSocket:
              port: metrics
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
            limits:
              cpu: "1"
              memory: 512Mi
          securityContext:
            # The kubelet's socket is root's alone.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: root
              mountPath: /host
              readOnly: true
              # File systems that the node mounts later appear here too.
              mountPropagation: HostToContainer
            - name: proc
              mountPath: /host/proc
              readOnly: true
            - name: sys
              mountPath: /host/sys
              readOnly: true
            # The folder, since a kubelet that restarts makes a new socket.
            - name: pod-resources
              mountPath: /var/lib/kubelet/pod-resources
              readOnly: true
            - name: run
              mountPath: /run/rackgauge
      volumes:
        - name: root
          hostPath:
            path: /
        - name: proc
          hostPath:
            path: /proc
        - name: sys
          hostPath:
            path: /sys
        - name: pod-resources
          hostPath:
            path: /var/lib/kubelet/pod-resources
            type: Directory
        - name: run
          emptyDir: {}
